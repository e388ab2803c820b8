import pytest
from nodes import Node

import xm

KEY = "sk-correct-horse-battery"


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    node = Node(tmp_path_factory.mktemp("home"), env={"XM_RERANKER": "from-the-environment"})
    node.start()
    node.env = {}
    yield node
    node.stop()


@pytest.fixture
def file(own):
    path = own.home / "config.toml"
    path.unlink(missing_ok=True)
    return path


@pytest.fixture
def call(own):
    with own.client() as client:
        yield client.call


def test_a_setting_takes_effect_at_once_and_the_file_keeps_its_comments(own, file, call):
    file.write_bytes(b'\xef\xbb\xbf# mine\r\nModel = "old" # why\r\n')
    file.chmod(0o644)
    assert own.run("config", "set", "model", "ollama/new").stdout == "model = ollama/new (file)\n"
    assert own.status["model"] == "ollama/new"
    call("config.set", name="XM_MAX-OUTPUT-TOKENS", value="512")
    call("config.set", name="contextualize", value="no")
    assert file.read_text() == (
        '# mine\nModel = "ollama/new" # why\nmax_output_tokens = 512\ncontextualize = false\n'
    )
    assert file.stat().st_mode & 0o777 == 0o600
    assert own.json("config", "unset", "model")["source"] == "default"
    assert own.status["model"] is None


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("modle", "x", "did you mean 'model'"),
        ("model_timeout", "-1", "greater than 0"),
        ("lifetime_session", "soon", "like 24h"),
        ("model", " ", "xm config unset model"),
        ("api_key", f"{KEY}\nmore", "one line"),
        (f"api_key={KEY}", "x", "no such setting"),
    ],
)
def test_a_wrong_setting_is_refused_before_it_is_saved(file, call, name, value, cause):
    with pytest.raises(xm.InvalidInput, match=cause) as raised:
        call("config.set", name=name, value=value)
    assert not file.exists() and KEY not in raised.value.message


def test_secrets_are_saved_and_never_printed(own, file, call):
    call("config.set", name="api_base", value=f"http://me:{KEY}@127.0.0.1/v1?key={KEY}")
    runs = [own.run("config", "set", "api_key", "-", input=f"{KEY}\n"), own.run("config", "list")]
    assert f'api_key = "{KEY}"' in file.read_text()
    assert "(hidden)" in runs[1].stdout and "http://***@127.0.0.1/v1?***" in runs[1].stdout
    assert KEY not in repr([runs, call("config.list"), call("config.get", name="api_key"), call("audit")])
    assert own.files_holding(KEY) == [file]


def test_variables_that_override_or_need_a_restart_are_named(own, file, monkeypatch):
    done = own.run("config", "set", "reranker", "from-the-file")
    assert "from-the-environment" in done.stdout and "XM_RERANKER in the daemon's environment" in done.stderr
    monkeypatch.setenv("XM_MODEL", "later")
    assert "XM_MODEL is set here" in own.run("config", "get", "model").stderr


def test_a_file_with_wrong_settings_can_be_mended_one_at_a_time(own, file, call):
    file.write_text('modle = "x"\nmodel_timeout = "long"\n')
    assert "until this is mended" in own.run("config", "unset", "modle").stderr
    call("config.set", name="model_timeout", value="5")
    assert file.read_text() == "model_timeout = 5.0\n"
    file.write_text("model = ")
    with pytest.raises(xm.InvalidInput, match="as TOML"):
        call("config.set", name="model", value="x")
    assert file.read_text() == "model = "


def test_only_the_local_owner_reaches_the_settings(node):
    with node.client() as owner:
        admin = owner.share("admin", all_spaces=True)
    with node.client(cap=admin["id"]) as confined, pytest.raises(xm.Denied):
        confined.call("config.set", name="model", value="x")
    assert "--remote" in node.error(3, "--remote", admin["link"], "config", "set", "api_key", KEY)


def test_the_path_needs_no_daemon(new_node):
    node = new_node()
    assert node.json("config", "path") == {"path": str(node.home / "config.toml")}
    assert not node.home.exists()
