import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

PROJECT = tomllib.loads((Path(__file__).parents[3] / "pyproject.toml").read_text())["project"]
FRAMEWORKS = {"langgraph": "langgraph", "openai-agents": "agents", "pydantic-ai": "pydantic_ai"}


def python(program):
    return subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)


@pytest.mark.parametrize("extra", FRAMEWORKS)
def test_an_adapter_without_its_framework_names_the_extra(extra):
    hide = f"import sys; sys.modules['{FRAMEWORKS[extra]}'] = None"
    error = python(f"{hide}; import xm.adapters.{extra.replace('-', '_')}").stderr.splitlines()[-1]
    assert error.startswith("ImportError") and f"pip install 'xm-node[{extra}]'" in error
    assert extra in PROJECT["optional-dependencies"]


def test_importing_xm_loads_no_framework():
    loaded = python("import sys, xm, xm.adapters; print(*sys.modules)").stdout.split()
    assert "xm.adapters" in loaded and not {*FRAMEWORKS.values(), "pydantic"} & set(loaded)
