PYTHON ?= python3
BIN := .venv/bin
MINDSPORE_BIN := .venv-mindspore/bin
INSTALL := -m pip install --quiet --disable-pip-version-check -c constraints.txt
PROJECT := pyproject.toml contrib_layers/pyproject.toml constraints.txt
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile
BACKEND_TESTS := tests/plugins/backends tests/plugins/speech/test_trained.py --ignore tests/plugins/backends/onnx

.PHONY: demo check test lint test-mindspore test-backends test-published docs vsix

demo: .venv/.plain
	@PATH="$(CURDIR)/$(BIN):$$PATH" sh docs/examples/demo/run.sh

check: lint
	$(PYTEST) -m "not slow"

test: lint test-mindspore
	$(PYTEST)

lint: .venv/.extras
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

test-mindspore: .venv-mindspore/.ready
	$(MINDSPORE_BIN)/pytest $(BACKEND_TESTS) -k mindspore

# Every reference case and every transcript on all five backends, of which `make test` takes a part.
test-backends: export LAYERLINE_EXHAUSTIVE := 1
test-backends: .venv/.extras test-mindspore
	$(BIN)/pytest $(BACKEND_TESTS)

# The published models of every family, of which `make test` takes the smallest. They are several GB.
test-published: export LAYERLINE_EXHAUSTIVE := 1
test-published: .venv/.extras
	$(BIN)/pytest tests/plugins/hub/test_real_models.py

docs: .venv/.docs
	$(BIN)/python docs/make_keywords.py
	for network in docs/examples/gallery/*.arch; do $(BIN)/core draw $$network -o $${network%.arch}.svg --overwrite; done
	$(BIN)/mkdocs build
	@echo "To read it: $(BIN)/python -m http.server --bind 127.0.0.1 --directory site"

vsix:
	cd editors/vscode && npm install --no-package-lock --no-audit --no-fund && npm run package

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.plain: $(PROJECT) | $(BIN)/python
	$(BIN)/python $(INSTALL) -e . -e contrib_layers
	@touch $@

.venv/.docs: $(PROJECT) | $(BIN)/python
	$(BIN)/python $(INSTALL) -e '.[docs]' -e contrib_layers
	@touch $@ .venv/.plain

.venv/.extras: $(PROJECT) | $(BIN)/python
	$(BIN)/python $(INSTALL) -e '.[test,beam,docs,hub,jax,lsp,onnx,plot]' -e contrib_layers
	@touch $@ .venv/.plain .venv/.docs

# MindSpore needs NumPy 1, and so an environment of its own. Where it has no build, its tests skip with the reason.
.venv-mindspore/.ready: $(PROJECT)
	$(PYTHON) -m venv .venv-mindspore
	$(MINDSPORE_BIN)/python $(INSTALL) -e . -e contrib_layers pytest hypothesis hatchling editables soundfile 'numpy<2'
	$(MINDSPORE_BIN)/python $(INSTALL) -e '.[mindspore]' || echo "MindSpore cannot be installed here"
	@touch $@
