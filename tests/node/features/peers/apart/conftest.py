import pytest

from .rig import Household


@pytest.fixture
def clocks(tmp_path):
    """Only for the tests that ask, since such a node is slow to start."""
    return tmp_path


@pytest.fixture
def house(new_node, request):
    made = Household(
        new_node, request.getfixturevalue("clocks") if "clocks" in request.fixturenames else None
    )
    yield made
    made.close()


@pytest.fixture
def home(house):
    return house.home


@pytest.fixture(params=["device", "member"])
def away(request, house):
    """Each of the two kinds of node that write while apart."""
    return getattr(house, request.param)("laptop")
