import subprocess
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_no_folder_has_over_twenty_files():
    listed = subprocess.run(["git", "ls-files"], cwd=ROOT, check=True, capture_output=True, text=True)
    counts = Counter(str(Path(file).parent) for file in listed.stdout.splitlines())
    assert {folder: count for folder, count in counts.items() if count > 20} == {}
