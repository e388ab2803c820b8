"""A Markdown export of format 1 must stay readable, and must still be known as xm's own."""

import shutil
from pathlib import Path


def test_it_imports_whole_and_is_exported_over_without_a_change(owner, notices, tmp_path):
    vault = shutil.copytree(Path(__file__).with_name("vault-1"), tmp_path / "vault")
    assert owner.import_file(vault)["linked"] == 1
    assert owner.get("Ada")["properties"] == {"name": "Ada", "content": "Likes [[tea]].", "zip": "007"}
    (moved := tmp_path / "moved").mkdir()
    result = owner.export_file(vault.rename(moved), format="markdown")
    assert (result["written"], result["removed"], notices) == (0, 0, [])
