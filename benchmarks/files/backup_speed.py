"""Backup, restore and doctor on a large home, and what a backup costs the writes beside it."""

import statistics
import subprocess
import sys
from itertools import islice

from harness import XM, new_node, report, sentences, timed, without_embedder


def main() -> None:
    without_embedder()
    count = int(sys.argv[1]) if sys.argv[1:] else 100_000
    with new_node() as node, new_node() as other:
        node.load({"type": "note", "properties": {"content": text}} for text in islice(sentences(), count))
        node.settle()
        node.run("daemon", "restart")
        file = node.home.with_name("memory.xmb")
        idle = node.megabytes()
        with node.peak_megabytes() as samples:
            seconds = timed(lambda: node.run("backup", str(file))) / 1e3
        report(
            f"Backup of {count:,} records",
            f"{seconds:.1f} s, {file.stat().st_size / 1e6:.0f} MB, {max(samples) - idle:.0f} MB more memory",
        )
        report("Restore on a new home", f"{timed(lambda: other.run('restore', str(file))) / 1e3:.1f} s")
        assert other.client.nodes()["total"] == count
        report("Doctor", f"{timed(lambda: node.run('doctor')) / 1e3:.1f} s")

        writes = []
        with subprocess.Popen(
            [XM, "--home", node.home, "backup", file, "--json"], stdout=subprocess.PIPE
        ) as backup:
            while backup.poll() is None:
                writes.append(timed(lambda: node.client.create("note", {"content": "meanwhile"})))
        report(
            "A write during a backup", f"{statistics.median(writes):.1f} ms, at worst {max(writes):.0f} ms"
        )


if __name__ == "__main__":
    main()
