"""Each repository has a memory of its own, whichever of its folders one works in."""

import shutil

import pytest
from repositories import clone, git, repository, worktree

from xm.checkouts import normalised
from xm.errors import Denied, NotFound

FACT = "Invoices are rounded half to even."


def known(client, text="invoices rounded"):
    return [(each["source"], each["passage"]) for each in client.call("recall", text=text)["items"]]


def test_every_folder_of_a_repository_knows_it_and_no_other_does(at, shop, blog, tmp_path):
    assert at(shop).call("remember", text=FACT)["space"] == "project-shop"
    (shop / "src" / "deep").mkdir(parents=True)
    (tmp_path / "linked").symlink_to(shop / "src")
    same = [
        shop / "src" / "deep",
        tmp_path / "linked",
        worktree(shop, tmp_path / "feature"),
        clone(shop, tmp_path / "copy"),
        repository(tmp_path / "over-https", "https://user:word@EXAMPLE.com/acme/shop/"),
    ]
    for folder in same:
        assert known(at(folder)) == [("project", FACT)], folder
    others = [
        blog,
        tmp_path,
        repository(tmp_path / "elsewhere" / "shop", "git@example.com:rival/shop.git"),
        repository(shop / "vendor" / "nested"),
    ]
    for folder in others:
        assert known(at(folder)) == [], folder


def test_repositories_of_one_name_get_a_space_each(at, tmp_path):
    first, second = (repository(tmp_path / each / "api") for each in "ab")
    spaces = [
        at(each).call("remember", text=f"Lives in {each.parent.name}.")["space"] for each in (first, second)
    ]
    assert len(set(spaces)) == 2
    assert known(at(second), "lives") == [("project", "Lives in b.")]


def test_memory_outlives_a_move_a_new_remote_and_a_restart(home, at, blog, tmp_path):
    at(blog).call("remember", text=FACT)
    moved = blog.rename(tmp_path / "journal")
    assert known(at(moved)) == [("project", FACT)]
    git(moved, "remote", "add", "origin", "git@example.com:me/journal.git")
    assert known(at(moved)) == [("project", FACT)]
    shutil.rmtree(moved)
    home.restart()
    assert known(at(repository(tmp_path / "fresh", "https://example.com/me/journal"))) == [("project", FACT)]
    assert known(at(repository(blog))) == []


def test_no_committed_file_chooses_the_memory(at, shop, blog):
    at(shop).call("remember", text=FACT)
    shutil.copy(shop / ".git" / "xm-checkout", blog / "xm-checkout")
    assert known(at(blog)) == []


def test_a_project_can_be_named(at, blog, tmp_path, monkeypatch):
    at(blog).call("remember", text="Posts are in Markdown.")
    monkeypatch.setenv("XM_PROJECT", "blog")
    at(tmp_path).call("remember", text=FACT)
    assert known(at(tmp_path / "anywhere"), "invoices posts") == [("project", FACT)]


def test_the_users_own_memory_is_read_everywhere(at, shop, blog, tmp_path):
    at(shop).call("remember", text=FACT)
    at(shop).call("remember", text="I write invoices in British English.", scope="user")
    own = ("user", "I write invoices in British English.")
    assert known(at(shop)) == [("project", FACT), own]
    assert known(at(blog)) == known(at(tmp_path)) == [own]


def test_a_read_makes_no_space_and_the_list_shows_each_folder(home, at, shop, blog, tmp_path):
    at(blog).call("recall.start")
    at(worktree(shop, tmp_path / "feature")).call("remember", text=FACT)
    listed = {each["name"]: each.get("folder") for each in home.json("space", "list")["items"]}
    assert listed == {"default": None, "project-shop": str(shop)}
    assert str(shop) in home.run("space", "list").stdout


def test_a_named_space_is_the_only_one(at, shop):
    at(shop).call("remember", text=FACT)
    named = at(shop, space="work")
    assert named.call("remember", text="Invoices go out on Mondays.")["space"] == "work"
    assert known(named) == [("space", "Invoices go out on Mondays.")]


def test_a_capability_reads_only_the_spaces_that_it_covers(at, shop):
    at(shop).call("remember", text=FACT)
    mine = at(shop).call("remember", text="I file invoices late.", scope="user")

    def under(space):
        return at(shop, cap=at(shop, space=space).call("cap.attenuate", permissions=["read"])["id"])

    assert known(under("default")) == [("user", "I file invoices late.")]
    project = under("project-shop")
    assert known(project) == [("project", FACT)]
    with pytest.raises(NotFound):
        project.call("recall.get", ref=mine["id"])
    with pytest.raises(Denied):
        project.call("remember", text="Not allowed.")


def test_imported_rules_stay_in_their_project(home, at, shop, blog, tmp_path, monkeypatch):
    (shop / "AGENTS.md").write_text("- Run the tests with nox.\n")
    monkeypatch.chdir(shop)
    home.run("instruction", "import", "AGENTS.md")
    home.run("instruct", "Sign every commit.", "--layer", "project", "--project", "blog")
    home.run("instruct", "Answer briefly.")

    def rules(folder):
        texts = at(folder).call("recall.start")["text"], at(folder).call("context")["text"]
        [found] = {tuple(each for each in ("nox", "Sign", "briefly") if each in text) for text in texts}
        return found

    assert rules(worktree(shop, tmp_path / "feature")) == ("nox", "briefly")
    assert rules(blog) == ("Sign", "briefly")
    assert rules(repository(tmp_path / "other" / "shop")) == ("briefly",)


@pytest.mark.parametrize(
    "url",
    [
        "git@example.com:acme/shop.git",
        "ssh://git@example.com:2222/acme/shop",
        "https://token@Example.com/Acme/Shop.git/",
        "example.com:/acme/shop.git",
    ],
)
def test_a_remote_is_its_host_and_path(url):
    assert normalised(url) == "example.com/acme/shop"
