# Needs only Python 3.11 or later, make and pip. Everything is installed in .venv.
PYTHON ?= python3
BIN := .venv/bin
TORCH ?= torch==2.13.0
# On Linux, PyPI's torch is a CUDA build of several GB. For the small CPU build:
#   make run TORCH_INDEX=https://download.pytorch.org/whl/cpu
TORCH_INDEX ?=

.PHONY: run test test-system test-lowest lint stubs

run: .venv/installed
	$(BIN)/orchestrator run topology.yaml

QUICK := -n 3 --dist worksteal --ignore tests/system

test: .venv/installed-dev
	$(BIN)/pytest $(QUICK)

# Needs root, Mosquitto, nftables, iproute2, Slurm and Chromium; .ci/run installs them.
test-system: .venv/installed-dev
	$(BIN)/pytest -n 2 --dist worksteal tests/system

test-lowest:
	$(PYTHON) -m venv --clear .venv-lowest
	.venv-lowest/bin/pip install --quiet uv
	.venv-lowest/bin/uv pip install --quiet --python .venv-lowest --resolution lowest-direct --editable '.[dev]'
	.venv-lowest/bin/pytest $(QUICK)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

stubs: .venv/installed-dev
	PATH="$(BIN):$$PATH" $(BIN)/python -m grpc_tools.protoc -I proto --python_out=proto --grpc_python_out=proto \
		--mypy_out=quiet:proto --mypy_grpc_out=quiet:proto proto/ogmarl/v1/*.proto

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	@$(if $(TORCH_INDEX),:,echo "For the small CPU build of torch, add TORCH_INDEX=https://download.pytorch.org/whl/cpu")
	$(BIN)/pip install --quiet $(if $(TORCH_INDEX),--index-url $(TORCH_INDEX)) '$(TORCH)'
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
