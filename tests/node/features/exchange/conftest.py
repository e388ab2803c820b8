import pytest
from nodes import Node

from xm.transfer import download

SCHEMA = """
xmd_version: v1
objects:
  Person:
    fields:
      name: {type: str}
      born_on: {type: date}
      salary: {type: int}
    primary_key: [name]
  Team:
    fields:
      name: {type: str}
    primary_key: [name]
relations:
  Membership:
    objects:
      member: {type: Person, on_delete: cascade}
      team: {type: Team, on_delete: cascade}
"""


class Memory:
    """A client that keeps its notices, and imports and exports text."""

    def __init__(self, node, **options):
        self.node, self.notices = node, []
        self.client = node.client(on_notice=self.notices.append, **options)

    def load(self, text, **options):
        return self.client.call("import", text=text, **options)

    def dump(self, **options):
        return b"".join(
            download(self.client.call, self.client.call("export", **options)["download"])
        ).decode()

    def note(self, name):
        return self.client.get(name)["properties"]

    def records(self, type=None):
        return [each["properties"] for each in self.client.nodes(type, limit=1000)["items"]]

    def links(self):
        return {
            (e["source"]["label"], e["type"], e["target"]["label"])
            for e in self.client.links(limit=1000)["items"]
        }

    def told(self, words):
        return any(words in notice for notice in self.notices)


@pytest.fixture
def vault(tmp_path):
    """Writes files into a folder, and returns it. None removes one."""
    (folder := tmp_path / "vault").mkdir()

    def write(files=None):
        for name, content in (files or {}).items():
            (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
            if content is None:
                path.unlink()
            else:
                path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return folder

    return write


@pytest.fixture
def opened():
    made = []

    def make(node, **options):
        made.append(Memory(node, **options))
        return made[-1]

    yield make
    for each in made:
        each.client.close()


@pytest.fixture
def here(node, opened):
    return opened(node)


@pytest.fixture
def there(node, peer, opened):
    """An empty space on another node."""
    return opened(Node(peer.home, f"copy-of-{node.space}"))


@pytest.fixture
def guest(node, here, opened):
    def make(*permissions, **terms):
        made = here.client.call("cap.attenuate", permissions=list(permissions), **terms)
        return opened(node, cap=made["id"])

    return make


@pytest.fixture
def office(here):
    client = here.client
    client.call("schema.apply", text=SCHEMA)
    client.create("Person", {"name": "Ada", "born_on": "1990-02-03", "salary": 7}, at="2020-01-01")
    client.update("Ada", {"salary": 8})
    client.create("Team", {"name": "Core"}, memory_type="project")
    client.link("Ada", "Core", "Membership")
    note = {"title": "Plan", "zip": "007", "tags": ["a"], "done": False, "more": {"x": [1.5, None]}}
    client.call(
        "import",
        text="",
        upload=client.call(
            "import.upload", text='{"type": "note", "properties": {"title": "Old"}, "session": "s1"}'
        )["upload"],
    )
    client.create("note", note)
    client.link("Plan", "Ada", "written by")
    client.call("link.create", type="review", roles={"of": "Plan", "by": "Ada", "for": "Core"})
    client.call("node.archive", ref="Old", into="Plan")
    client.call("feedback", ref="Plan", helped=True)
    client.call("session.start", id="s1", agent="coder", purpose="planning")
    return here
