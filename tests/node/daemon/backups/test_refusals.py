import gzip
import random

import pytest

import xm
from xm.node.daemon.backups import swap

from .homes import FROZEN, files_in, members, packed, put, sql

FILES = members()
JOURNAL = next(name for name in FILES if name.endswith("journal.sqlite"))


@pytest.fixture
def home(tmp_path):
    put(tmp_path / "outer" / "home")
    return tmp_path / "outer" / "home"


def refused(home, data, cause):
    before = files_in(home.parent)
    with pytest.raises(xm.InvalidInput, match=cause):
        put(home, data)
    assert files_in(home.parent) == before


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "not a file that"),
        (b'{"type": "note"}\n', "not a file that"),
        (gzip.compress(b"text" * 1000), "not a file that"),
        (FROZEN[:-1], "cut short"),
        (FROZEN[: len(FROZEN) // 2], "cut short"),
        (FROZEN + FROZEN, "more than its manifest"),
        (packed(FILES, format=2), "upgrade xm"),
        (packed(FILES | {JOURNAL: FILES[JOURNAL].replace(b"Bo", b"Bu")}, relist=False), "checksum"),
        (packed(FILES | {"config.toml": b""}, relist=False), "more than its manifest"),
        (packed(FILES | {JOURNAL: b"junk" * 1000}), "not a database"),
        (packed({name: data for name, data in FILES.items() if name != JOURNAL}), "all of its spaces"),
        (packed({name: data for name, data in FILES.items() if name != "node.sqlite"}), "missing"),
        *(
            (packed(FILES | {name: b"x"}), "manifest")
            for name in ("../../../x", "spaces/../../../../x", "daemon.lock", "config.toml\n")
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_with_nothing_changed(home, data, cause):
    refused(home, data, cause)


@pytest.mark.parametrize(
    ("name", "statement", "cause"),
    [
        (JOURNAL, "PRAGMA user_version=99", "upgrade xm"),
        ("node.sqlite", "PRAGMA user_version=99", "upgrade xm"),
        (
            "node.sqlite",
            "INSERT INTO spaces (id, name, state) VALUES ('../..', 'x', 'dropped')",
            "its spaces",
        ),
        ("node.sqlite", "DELETE FROM settings", "keys"),
    ],
)
def test_files_that_no_daemon_should_start_on_are_refused(home, tmp_path, name, statement, cause):
    (tmp_path / "edited").write_bytes(FILES[name])
    sql(tmp_path / "edited", statement)
    refused(home, packed(FILES | {name: (tmp_path / "edited").read_bytes()}), cause)


def test_an_altered_byte_is_noticed(home):
    dice = random.Random(1)
    for _ in range(30):
        # The first ten bytes are gzip's header, which says nothing of the content.
        (data := bytearray(FROZEN))[dice.randrange(10, len(FROZEN))] ^= 0xFF
        refused(home, data, "damaged|not a file that|newer")


def test_a_dry_run_and_a_refusal_leave_no_new_home(tmp_path):
    assert put(tmp_path / "new", dry_run=True)["spaces"][0]["records"] == 7
    with pytest.raises(xm.InvalidInput):
        put(tmp_path / "new", FROZEN[:100])
    assert list(tmp_path.iterdir()) == []


def test_two_restores_do_not_run_at_once(home):
    with swap.staging(home), pytest.raises(xm.Conflict, match="another restore"):
        put(home)
