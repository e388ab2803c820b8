import subprocess
import sys

from xm.node.daemon.backups import swap

from .homes import members, packed, put, sql

# For each step in turn, a restore of a copy of the home is killed just before that step.
KILLING = """
import itertools, os, shutil, signal, sys
from pathlib import Path
from xm.node.daemon.backups.restore import restore

folder = Path(sys.argv[1])
for step in itertools.count():
    home = shutil.copytree(folder / "old", folder / f"killed{step}")
    if not os.fork():
        steps = itertools.count()
        def die(event, arguments):
            if event in ("os.rename", "os.mkdir", "os.rmdir", "os.remove") and next(steps) == step:
                os.kill(os.getpid(), signal.SIGKILL)
        sys.addaudithook(die)
        restore(home, (folder / "backup").open("rb"), lambda plan: None, dry_run=False)
        os._exit(0)
    if not os.WIFSIGNALED(status := os.wait()[1]):
        sys.exit(os.waitstatus_to_exitcode(status))
"""


def ages(home):
    """Which of its three parts are old."""
    (journal,) = home.glob("spaces/*/journal.sqlite")
    return {
        bool(sql(home / "node.sqlite", "SELECT 1 FROM settings WHERE name = 'old'")),
        bool(sql(journal, "SELECT 1 FROM consolidation WHERE step = 'old'")),
        (home / "config.toml").read_text() == "# old",
    }


def test_a_restore_killed_at_any_step_leaves_the_old_home_or_the_new(tmp_path):
    put(old := tmp_path / "old")
    sql(old / "node.sqlite", "INSERT INTO settings VALUES ('old', '1')")
    sql(next(old.glob("spaces/*/journal.sqlite")), "INSERT INTO consolidation VALUES ('old', 1)")
    (old / "config.toml").write_text("# old")
    (tmp_path / "backup").write_bytes(packed(members() | {"config.toml": b"# new"}))

    subprocess.run([sys.executable, "-c", KILLING, tmp_path], check=True)

    outcomes = []
    for home in tmp_path.glob("killed*"):
        swap.recover(home)  # the first thing that a daemon does
        (is_old,) = ages(home)
        assert [ages(kept) for kept in home.glob("replaced-homes/*")] == ([] if is_old else [{True}])
        assert not list(home.glob("restore.*"))
        outcomes.append(is_old)
    assert outcomes.count(True) > 3 and outcomes.count(False) > 8
