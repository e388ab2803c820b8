import pytest


@pytest.fixture
def rules(owner):
    """The words of the rules that apply, as the owner sees them."""
    return lambda **setting: [rule["content"] for rule in owner.call("instruction.list", **setting)["items"]]
