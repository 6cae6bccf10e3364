PYTHON ?= python3
BIN := .venv/bin
MINDSPORE_BIN := .venv-mindspore/bin
INSTALL := -m pip install --quiet --disable-pip-version-check -c constraints.txt
PROJECT := pyproject.toml contrib_layers/pyproject.toml constraints.txt

.PHONY: demo test lint test-mindspore docs

demo: .venv/.plain
	@PATH="$(CURDIR)/$(BIN):$$PATH" sh docs/examples/demo/run.sh

test: lint test-mindspore
	$(BIN)/pytest

lint: .venv/.extras
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/.plain
	$(BIN)/python docs/make_keywords.py

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.plain: $(PROJECT) | $(BIN)/python
	$(BIN)/python $(INSTALL) -e . -e contrib_layers
	@touch $@

.venv/.extras: $(PROJECT) | $(BIN)/python
	$(BIN)/python $(INSTALL) -e '.[test,beam,jax,onnx,plot]' -e contrib_layers
	@touch $@ .venv/.plain
