"""A link's ended children are forgotten to make room. No restore may take that for permission."""

import shutil
from contextlib import closing, contextmanager
from dataclasses import replace

import pytest

from xm.node.core.capabilities import tree
from xm.node.core.capabilities.grant import Grant
from xm.node.core.registry import Registry
from xm.node.daemon.backups.comparison import Contents, carry_over, compare
from xm.store.read.scope import WHOLE

READ = Grant(frozenset({"read"}), None, WHOLE)
EXPIRED = replace(READ, expires_at=1)


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setattr(tree, "MAX_DELEGATED", 4)
    (tmp_path / "home").mkdir()
    return tmp_path / "home"


@contextmanager
def opened(home):
    with closing(Registry(home)) as registry:
        yield tree.CapabilityTree(registry)


def issue(home, parent=tree.ROOT, terms=READ):
    with opened(home) as issued:
        return issued.issue(issued.get(parent), issued.get(parent), None, terms).id


def revoke(home, id_):
    with opened(home) as issued:
        issued.revoke(issued.get(id_))


def churn(home, link):
    for _ in range(2 * tree.MAX_DELEGATED):
        issue(home, link, EXPIRED)


def back_up(home, name):
    return shutil.copytree(home, home.with_name(name))


def restore(home, backup):
    staged = shutil.copytree(backup, home.with_name("staged"))
    plan = compare(Contents(home), Contents(staged))
    carry_over(Contents(home), Contents(staged))
    shutil.rmtree(home)
    staged.rename(home)
    return plan


def statuses(home, *ids):
    with opened(home) as issued:
        return [issued.get(id_) and issued.status(issued.get(id_)) for id_ in ids]


@pytest.mark.parametrize("by_way_of_an_empty_backup", [False, True])
def test_a_forgotten_child_stays_revoked_and_its_sibling_works(home, by_way_of_an_empty_backup):
    empty = back_up(home, "empty")
    link = issue(home)
    sibling, child = issue(home, link), issue(home, link)
    grandchild = issue(home, child)
    backup = back_up(home, "backup")
    revoke(home, child)
    churn(home, link)
    assert statuses(home, child, grandchild) == [None, None]
    if by_way_of_an_empty_backup:
        restore(home, empty)
    for _ in range(2):
        plan = restore(home, backup)
        assert [each["id"] for each in plan["kept_ended_links"]] == [child, grandchild]
        assert statuses(home, link, sibling, child, grandchild) == ["active"] * 2 + ["revoked"] * 2
    revoke(home, sibling)
    churn(home, link)
    restore(home, backup)
    assert statuses(home, sibling, child) == ["revoked"] * 2


def test_what_a_newer_backup_forgot_stays_revoked(home):
    link = issue(home)
    child = issue(home, link)
    older, elsewhere = back_up(home, "older"), back_up(home, "elsewhere")
    revoke(elsewhere, child)
    churn(elsewhere, link)
    restore(home, elsewhere)
    restore(home, older)
    assert statuses(home, child) == ["revoked"]


def test_a_forgotten_child_that_expired_is_not_called_revoked(home):
    link = issue(home)
    child = issue(home, link, EXPIRED)
    backup = back_up(home, "backup")
    churn(home, link)
    restore(home, backup)
    assert statuses(home, child) == ["expired"]
