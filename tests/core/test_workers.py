import operator
import os
from contextlib import closing

import pytest

from truemem.workers import Worker, map_batches


@pytest.mark.parametrize("processors", [1, 3])
def test_results_keep_their_order_and_later_batches_go_to_workers(processors, monkeypatch):
    monkeypatch.setattr(os, "cpu_count", lambda: processors)
    batches = [list(range(start, start + 3)) for start in range(0, 30, 3)]
    assert list(map_batches(str, batches, alone=2)) == [(number, str(number)) for number in range(30)]
    ids = [pid for _, pid in map_batches(operator.call, [[os.getpid]] * 8, alone=2)]
    assert ids[:2] == [os.getpid()] * 2
    assert len(set(ids) - {os.getpid()}) == (0 if processors == 1 else processors)


def test_the_work_of_a_worker_that_died_is_done_by_the_caller():
    with closing(Worker(str)) as worker:
        worker._process.kill()
        for batch in ([1, 2], [3]):
            worker.send(batch)
            assert worker.receive() == list(map(str, batch))


def test_an_error_in_a_worker_reaches_the_caller():
    with pytest.raises(ValueError, match="seven"):
        list(map_batches(int, [["1"], ["seven"]], alone=0))
