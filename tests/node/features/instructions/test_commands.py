def test_instruct_list_lint_and_remove(node, owner):
    owner.call("instruct", text="Always push to main")
    assert "org (locked)" in node.run("instruct", "Never push to main", "--layer", "org", "--lock").stdout
    id_ = owner.call("instruction.list")["items"][0]["id"]
    assert f"(yields to {id_}) Always" in node.run("instruction", "list").stdout
    warning = node.run("instruction", "lint").stdout
    assert "may contradict" in warning and warning.endswith(f"[{id_}]\n")
    assert node.run("instruction", "remove", id_).stdout == f"Removed {id_}\n"


def test_a_folder_is_imported_and_exported_and_local_rules_stay_local(node, owner, tmp_path):
    folder, out = tmp_path / "rules", tmp_path / "out"
    (folder / "web.md").mkdir(parents=True)
    (folder / "web.md" / "ts.mdc").write_bytes(b"\xef\xbb\xbf---\r\nglobs: *.ts\r\n---\r\nBe strict\r\n")
    (folder / "CLAUDE.local.md").write_text("Use my sandbox")
    (folder / "notes.txt").write_text("No rule")
    assert "ts.mdc" in node.run("instruction", "import", folder).stdout
    assert "(only for *.ts) Be strict" in node.run("instruction", "list").stdout
    owner.call("instruct", text="Use port 9", layer="local")
    assert node.run("instruction", "export").stdout == "<!-- only for *.ts -->\n\n- Be strict\n"
    node.run("instruction", "export", f"{out}/", "--layer", "local", "--layer", "project")
    assert sorted(path.name for path in out.iterdir()) == ["CLAUDE.local.md", "local.local.md", "ts.md"]
    assert [item["added"] for item in node.json("instruction", "import", out)["items"]] == [0, 0, 0]


def test_export_asks_before_it_replaces_a_file(node, owner, tmp_path):
    owner.call("instruct", text="Be brief")
    (file := tmp_path / "AGENTS.md").write_text("Mine")
    assert node.run("instruction", "export", file, code=None).returncode
    assert file.read_text() == "Mine"
    node.run("instruction", "export", file, "--yes")
    assert file.read_text() == "- Be brief\n"


def test_offers_and_promote(node, owner):
    id_ = owner.create("note", {"content": "Rebase first"})["id"]
    for _ in range(3):
        owner.call("feedback", ref=id_, helped=True)
    assert id_ in node.run("instruction", "offers").stdout
    assert node.run("instruction", "promote", id_, "--decline").stdout == f"Declined {id_}\n"
    assert node.run("instruction", "promote", id_).stdout.endswith(": Rebase first\n")


def test_session_start_end_and_list(node):
    id_ = node.run("session", "start", "--agent", "coder", "--purpose", "Fix it").stdout.strip()
    assert node.run("session", "end", id_).stdout == f"Ended {id_}\n"
    assert "Fix it" in node.run("session", "list").stdout
