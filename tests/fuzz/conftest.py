import random
import traceback

import pytest


@pytest.fixture
def try_some(request):
    """Tries a few of the cases, always the same ones, or all with --long. It names one case for each way of failing."""

    def run(attempt, cases, count):
        cases, failures = list(cases), {}
        assert cases
        for case in random.Random(0).sample(cases, len(cases))[: None if request.config.getoption("--long") else count]:
            try:
                attempt(case)
            except Exception as error:
                ours = [each for each in traceback.extract_tb(error.__traceback__) if "site-packages" not in each[0]]
                failures.setdefault((type(error), *ours[-1][:2]), (ours[-3:], ascii(error)[:300], ascii(case)[:1500]))
        assert not failures, "\n\n".join(map(str, failures.values()))

    return run
