PYTHON ?= python3
BIN := .venv/bin

INSTALL := $(BIN)/pip install --quiet --disable-pip-version-check -c constraints.txt
ifdef WITH_UV
INSTALL := $(INSTALL) uv && $(BIN)/uv pip install --quiet --python $(BIN)/python -c constraints.txt
endif

.PHONY: demo test faults bench lint install-check tree

demo: .venv/ready
	$(BIN)/xm demo

test: .venv/ready $(if $(shell command -v npm),typescript/node_modules/ready)
	$(BIN)/pytest -q -n auto --dist worksteal

faults: .venv/ready
	FAULT_NETWORKS=$$([ "$$(id -u)" = 0 ] && echo yes) FAULT_KILLS=200 FAULT_ROUNDS=10 RDFLIB_ROUNDS=20 $(BIN)/pytest -q -s --timeout 0 tests/faults tests/node/features/queries/test_against_rdflib.py
	MIRROR_ROUNDS=30 $(BIN)/pytest -q --timeout 0 tests/node/features/peers/test_any_history.py
	NO_LEAK_SEEDS=20 $(BIN)/pytest -q --timeout 0 tests/node/features/sharing/test_no_leaks.py
	SIMULATIONS=40 $(BIN)/pytest -q --timeout 0 tests/node/features/peers/apart/test_simulation.py

bench: .venv/ready build/peers/ready
	$(BIN)/python benchmarks/run.py

# What xm is compared with, apart from its own dependencies.
build/peers/ready: .venv/ready
	$(BIN)/pip install --quiet --disable-pip-version-check tantivy==0.27.0 usearch==2.26.6
	$(PYTHON) -m venv build/peers/venv
	build/peers/venv/bin/pip install --quiet mem0ai==2.2.1 $$(grep -iE "^(onnxruntime|tokenizers|huggingface.hub)=" constraints.txt)
	npm install --silent --prefix build/peers @modelcontextprotocol/server-memory@2026.8.31
	touch $@

# Optional, since it needs Python 3.12: make build/peers/basic-memory PYTHON=python3.12
build/peers/basic-memory:
	$(PYTHON) -m venv $@
	$@/bin/pip install --quiet basic-memory==0.24.1

lint: .venv/ready tree
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	PYTHONPATH=build/tree:tests $(BIN)/lint-imports

# The demo, from the last commit, installed from its git URL outside the checkout.
# The dependencies are borrowed from .venv, since installing them twice takes over a minute.
SITE := -c 'import site; print(site.getsitepackages()[0])'
install-check: .venv/ready
	set -e; place=$$(mktemp -d); trap 'rm -rf "$$place"' EXIT; \
	$(PYTHON) -m venv "$$place/venv"; \
	"$$place/venv/bin/pip" install --quiet --disable-pip-version-check --no-deps "git+file://$(CURDIR)"; \
	$(BIN)/python $(SITE) > "$$("$$place/venv/bin/python" $(SITE))/dependencies.pth"; \
	cd "$$place"; venv/bin/xm demo >/dev/null; venv/bin/xm --home home schema validate tasks; \
	venv/bin/xm --home home daemon stop

.venv/ready: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) -e ".[dev]"
	$(BIN)/python -m compileall -q captp cli client node schemas store
	touch $@

# Only the compiler: the test builds the package itself.
typescript/node_modules/ready: typescript/package.json
	cd typescript && npm install --silent --ignore-scripts --include=dev
	touch $@

# mypy and import-linter need the folders laid out as they are installed.
tree:
	rm -rf build/tree && mkdir -p build/tree
	cp -Rp client build/tree/xm
	cp -Rp captp cli node schemas store build/tree/xm/
