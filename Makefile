PYTHON ?= python3
BIN := .venv/bin

INSTALL := $(BIN)/pip install --quiet --disable-pip-version-check -c constraints.txt
ifdef WITH_UV
INSTALL := $(INSTALL) uv && $(BIN)/uv pip install --quiet --python $(BIN)/python -c constraints.txt
endif

.PHONY: demo test quick faults bench lint install-check resolve-check tree

demo: .venv/ready
	$(BIN)/xm demo

test: .venv/ready
	.ci/programs
	if command -v npm >/dev/null; then $(MAKE) typescript/node_modules/ready; fi
	$(BIN)/pytest -q -n auto --dist worksteal

# For everyday work: the store, the schemas and the core, with no browser, model or second machine.
quick: .venv/ready
	$(BIN)/pytest -q -n auto --dist worksteal tests/schemas tests/store tests/node/core tests/manual/test_pages.py

faults: .venv/ready
	FAULT_NETWORKS=$$([ "$$(id -u)" = 0 ] && echo yes) FAULT_KILLS=1000 FAULT_ROUNDS=10 RDFLIB_ROUNDS=20 $(BIN)/pytest -q -s --timeout 0 tests/faults tests/node/features/queries/test_against_rdflib.py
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

# Whether every dependency has a wheel for each platform, on the oldest Python and the newest.
PLATFORMS := x86_64-manylinux_2_28 aarch64-manylinux_2_28 x86_64-apple-darwin aarch64-apple-darwin
PYTHONS := 3.11 3.15
resolve-check: .venv/ready
	test -x $(BIN)/uv || $(BIN)/pip install --quiet --disable-pip-version-check -c constraints.txt uv
	set -e; for platform in $(PLATFORMS); do for python in $(PYTHONS); do \
	MACOSX_DEPLOYMENT_TARGET=$$([ $$platform = x86_64-apple-darwin ] && echo 12.0 || echo 14.0) \
	$(BIN)/uv pip compile --quiet --only-binary :all: --python $(BIN)/python \
	--python-platform $$platform --python-version $$python pyproject.toml >/dev/null; done; done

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
