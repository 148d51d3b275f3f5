import pytest

from truemem.api import TrueMem
from truemem.hosts.quick_hook import await_detached


@pytest.fixture
def memory():
    """On the real clock, like the hook's process."""
    with TrueMem() as store:
        yield store
        await_detached(10)
