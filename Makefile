# Each target installs what it needs. ARGS goes to its command: make test ARGS="-k cron"
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
export PATH := $(abspath $(BIN)):$(PATH)

.PHONY: help demo test lint format browser e2e kind kind-test bench chaos chaos-ci crds constraints

help: ## List the targets
	@sed -n 's/^\([a-z0-9-]*\):.*## /\1\t/p' Makefile | expand -t 13

demo: $(VENV)/.base ## Run all of Tide on this machine, with the quickstart example
	$(BIN)/tide dev examples/quickstart $(ARGS)

test: $(VENV)/.test ## Run the tests that need no node and no browser
	$(BIN)/python -m tide_operator.local postgres etcd kube-apiserver kubectl helm prometheus >/dev/null
	$(BIN)/pytest $(ARGS)

lint: $(VENV)/.test ## Check style, types, layers, scripts, the workflow and the chart
	hack/lint

format: $(VENV)/.test ## Format the code
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format

browser: $(VENV)/.test ## Test `tide ui` in Chromium
	command -v chromium >/dev/null || hack/apt-install chromium fonts-dejavu-core
	$(BIN)/pytest tests/browser $(ARGS)

e2e: $(VENV)/.test ## Test the image and the chart on real pods, with no Docker (root, Debian)
	hack/e2e all $(ARGS)

kind: $(VENV)/.base ## Create a kind cluster with the chart installed (Docker)
	hack/kind

kind-test: kind $(VENV)/.test ## Run the end-to-end tests on that cluster
	E2E_KUBECONFIG=build/kind.kubeconfig $(BIN)/pytest tests/e2e $(ARGS)

bench: $(VENV)/.test $(VENV)/.bench ## Measure Tide and its peers
	$(BIN)/python -m compileall -q tide_core operator
	$(BIN)/python -m tests.bench $(ARGS)

chaos: $(VENV)/.test ## Kill and freeze the parts under load, then audit the ledger
	$(BIN)/python -m tests.chaos $(ARGS)

chaos-ci: $(VENV)/.test ## The tests of faults, and a short round with each kind once (root, Debian)
	hack/apt-install pgbouncer
	$(BIN)/pytest tests/chaos
	$(BIN)/python -m tests.chaos --faults 30 --facts 3000

crds: $(VENV)/.base ## Generate crds/ and the chart's copy from the models
	$(BIN)/python -m tide_operator.resources.crd crds
	cp crds/tide.dev_*.yaml charts/tide/definitions/

constraints: $(BIN)/python ## Pin the versions in constraints.txt; ARGS=--upgrade takes the newest
	$(BIN)/python -m pip install --quiet uv
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --all-extras --no-header --no-annotate \
		pyproject.toml --output-file constraints.txt $(ARGS)

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Tide needs Python 3.11 or newer: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV) || { rm -f $(VENV)/bin/python; exit 1; }

$(VENV)/.base $(VENV)/.test $(VENV)/.bench: $(VENV)/.%: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt \
		--editable ".$(if $(filter base,$*),,[$*])"
	$(BIN)/python -m compileall -q tide_core operator
	@touch $@
