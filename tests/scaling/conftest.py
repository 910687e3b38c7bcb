import pytest

from tests.operations.conftest import clone as clone
from tests.support.hosts import private_network
from tests.support.stack import has_engine


@pytest.fixture(scope="session")
def network():
    if not has_engine():
        pytest.skip("needs a Docker engine")
    with private_network() as made:
        yield made
