PYTHON ?= python3
BIN := .venv/bin
MINDSPORE_BIN := .venv-mindspore/bin
INSTALL := -m pip install --quiet --disable-pip-version-check -c constraints.txt
PROJECT := pyproject.toml contrib_layers/pyproject.toml constraints.txt
PARALLEL := --numprocesses auto --maxprocesses 4 --dist loadfile
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest $(PARALLEL)
BACKEND_TESTS := tests/plugins/backends tests/plugins/speech/test_trained.py --ignore tests/plugins/backends/onnx
# In the environment $(1): the tests that are not slow, with the options $(2), and the README's first job on a published model.
quick_tests = OMP_NUM_THREADS=1 $(1)/bin/pytest $(PARALLEL) -m "not slow" $(2) \
	&& $(1)/bin/pytest tests/plugins/hub/test_every_word.py -k readmes_first_job

.PHONY: demo check test lint test-mindspore test-backends test-published test-newest test-lowest docs vsix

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
	$(BIN)/pytest tests/plugins/hub/test_real_models.py tests/plugins/hub/test_real_text_models.py tests/plugins/hub/test_every_word.py

# The README's install line, with the newest release of each dependency. Give the newest Python as PYTHON.
test-newest: | .venv-newest/bin/python
	.venv-newest/bin/python -m pip install --quiet --upgrade numpy
	.venv-newest/bin/python -m pip install --quiet ".[hub,lora,onnx]" ./contrib_layers
	.venv-newest/bin/python -m pip install --quiet ".[test,lsp,plot]" ./contrib_layers
	$(call quick_tests,.venv-newest)

# The lowest version of each dependency that pyproject.toml allows, on Python 3.11. transformers and PEFT need later ones.
test-lowest: NEED_TRANSFORMERS = $(shell grep -rlE '^(import|from) (transformers|peft|hub_models)' tests --include='test_*.py')
test-lowest: | .venv-lowest/bin/python
	.venv-lowest/bin/python tests/lowest_versions.py > .venv-lowest/constraints.txt
	.venv-lowest/bin/python -m pip install --quiet -c .venv-lowest/constraints.txt ".[beam,hub,lsp,onnx,plot]" ./contrib_layers \
		editables grimp hatchling hypothesis ipython pytest 'pytest-lsp>=1' pytest-xdist soundfile torchinfo
	$(call quick_tests,.venv-lowest,$(addprefix --ignore=,$(NEED_TRANSFORMERS)))

.venv-newest/bin/python .venv-lowest/bin/python:
	$(PYTHON) -m venv $(@:/bin/python=)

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
