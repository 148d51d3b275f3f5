import pytest
from support.hostrig import Host
from support.model_server import ModelServer
from support.plugin import PATIENT, edit_manifest

from truemem.engine import Engine
from truemem.hosts.opencode.host import OpenCode


@pytest.fixture
def model():
    with ModelServer() as server:
        yield server
    assert not server.strays, "something tried to reach the network"


@pytest.fixture(params=[1, 2], ids=["v1", "v2"])
def bare_host(request, model, user_home):
    return Host(request.param, model, user_home)


@pytest.fixture
def plugin():
    OpenCode().install()
    edit_manifest(deadlines=PATIENT)


@pytest.fixture
def host(bare_host, plugin):
    return bare_host


@pytest.fixture
def repo(bare_host):
    return bare_host.project("shop")


@pytest.fixture
def store():
    """The store that the hosts use, on the real clock as they are."""
    with Engine() as engine:
        yield engine
