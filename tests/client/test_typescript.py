"""The TypeScript package, packed and installed as a user would, against a real daemon."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import xm.node.daemon.table  # noqa: F401 (it fills the table of operations)
from xm.node.transports.http.openapi import document

ROOT = Path(__file__).parents[2]
TOOLS = ROOT / "typescript/node_modules"


def test_every_result_has_named_keys():
    schemas = document()["components"]["schemas"]
    untyped = set()
    for path, methods in document()["paths"].items():
        if path.startswith("/v1/"):
            reply = methods["post"]["responses"]["200"]["content"]["application/json"]["schema"]
            result = reply["properties"]["result"]
            names = [each.get("$ref", "").rpartition("/")[2] for each in result.get("anyOf", [result])]
            if any(name == "Page" or not schemas.get(name, {}).get("properties") for name in names):
                untyped.add(path)
    # One of its formats is a JSON Schema.
    assert untyped == {"/v1/schema.show"}


@pytest.mark.needs("node", "npm")
@pytest.mark.skipif(
    not (TOOLS.exists() or os.environ.get("ALL_TESTS")),
    reason="needs the compiler: make typescript/node_modules/ready",
)
def test_the_package_and_its_page_compile_and_run(tmp_path, new_node, connect):
    node = new_node().start()
    owner = connect(node)
    env = os.environ | {"XM_PYTHON": sys.executable, "npm_config_cache": str(tmp_path / "cache")}
    env |= {"npm_config_offline": "true", "npm_config_update_notifier": "false", "npm_config_audit": "false"}
    env["XM_URL"] = owner.call("daemon.listen", http="127.0.0.1:0")["http"]
    for name, terms in {"XM_TOKEN": ["--all-spaces"], "XM_SLOW_TOKEN": ["--rate", "1/h"]}.items():
        made = node.json("cap", "create", "--permissions", "read,write,delete,admin", *terms)
        env[name] = node.run("cap", "export", made["id"], "--format", "token").stdout.strip()

    def run(folder, *command):
        done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    package, app = tmp_path / "package", tmp_path / "app"
    built = shutil.ignore_patterns("node_modules", "dist", "generated.ts", "*.tgz")
    shutil.copytree(ROOT / "typescript", package, ignore=built)
    (package / "node_modules").symlink_to(TOOLS)
    run(package, "npm", "pack")

    shutil.copytree(package / "test", app)
    (app / "package.json").write_text('{"type": "module"}')
    page = (ROOT / "docs/reference/applications/typescript.md").read_text()
    (app / "page.ts").write_text("".join(re.findall(r"^```ts\n(.*?)^```", page, re.MULTILINE | re.DOTALL)))
    run(app, "npm", "install", *package.glob("*.tgz"))
    options = ["--strict", "--skipLibCheck", "--module", "nodenext", "--target", "es2022", "--types", "node"]
    run(app, TOOLS / ".bin/tsc", *options, "--typeRoots", TOOLS / "@types", *app.glob("*.ts"))
    assert re.search(r"pass [1-9]", run(app, "node", "--test", "client.test.js"))
    assert "Mondays" in run(app, "node", "page.js")
