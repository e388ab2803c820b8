import pytest

from .browser import Browser


@pytest.fixture(scope="session")
def browser():
    browser = Browser()
    yield browser
    browser.driver.quit()


@pytest.fixture
def page(browser, node):
    """Signed in as the owner. The test fails if a script did, or broke the page's policy."""
    browser.faults()
    browser.resize(1280, 900)
    browser.open(node.json("ui")["url"])
    browser.space = node.space
    yield browser
    faults = browser.faults()
    browser.driver.get("about:blank")
    assert faults == []
