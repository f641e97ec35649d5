# Needs only make and a python3 with pip. Everything is installed in .venv.
VERSION := $(shell cat .python-version)
BIN := .venv/bin
# On Linux, PyPI's torch is a CUDA build of several GB. TORCH_INDEX names an index that has another build.
TORCH_INDEX ?=

.PHONY: run test test-system lint stubs

run: .venv/installed
	$(BIN)/orchestrator run topology.yaml

test: .venv/installed-dev
	$(BIN)/pytest -n 3 --dist worksteal --ignore tests/system

# Needs root, Mosquitto, nftables, iproute2, Slurm and Chromium; .ci/run installs them.
test-system: .venv/installed-dev
	$(BIN)/pytest -n 2 --dist worksteal tests/system

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

stubs: .venv/installed-dev
	PATH="$(BIN):$$PATH" $(BIN)/python -m grpc_tools.protoc -I proto --python_out=proto --grpc_python_out=proto \
		--mypy_out=quiet:proto --mypy_grpc_out=quiet:proto proto/ogmarl/v1/*.proto

# A .venv of another Python, or one whose interpreter is gone, is made anew.
ifeq ($(filter $(VERSION).%,$(shell $(BIN)/python -V 2>/dev/null)),)
.PHONY: .venv/pyvenv.cfg
endif

# Where this Python is not on PATH, uv finds or fetches it. In this folder, pyenv's python3 would be the missing one.
.venv/pyvenv.cfg:
	python$(VERSION) -m venv --clear .venv 2>/dev/null || { \
		(cd / && python3 -m venv --clear "$$OLDPWD/.uv") && .uv/bin/pip install --quiet uv && \
		.uv/bin/uv venv --quiet --clear --seed --python $(VERSION) .venv; }

.venv/installed: pyproject.toml .venv/pyvenv.cfg
	$(if $(TORCH_INDEX),$(BIN)/pip install --quiet --upgrade --index-url '$(TORCH_INDEX)' torch)
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
