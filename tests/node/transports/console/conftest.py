import pytest

from .browser import Browser


@pytest.fixture(scope="session")
def browser():
    browser = Browser()
    yield browser
    browser.driver.quit()


@pytest.fixture
def page(console_of, node):
    """Signed in as the owner."""
    return console_of(node)


@pytest.fixture
def ada(owner):
    ada = owner.create("person", {"name": "Ada", "city": "Oslo", "salary": "9000"}, source="Ada is in Oslo")
    owner.create("team", {"name": "Core"})
    owner.create("office", {"name": "Harbour"})
    owner.link("Ada", "Core", "member")
    owner.link("Core", "Harbour", "sits-in")
    return ada["id"]


@pytest.fixture
def console_of(browser):
    """Signs in to any node. The test fails if a script did, or broke the page's policy."""

    def sign_in(node, *options):
        browser.resize(1280, 900)
        browser.open(node.json("ui", *options)["url"])
        browser.space = node.space or "default"
        return browser

    browser.faults()
    yield sign_in
    faults = browser.faults()
    browser.driver.get("about:blank")
    assert faults == []
