PYTHON ?= python3
SCALE ?= 0.1
BIN := .venv/bin

.PHONY: demo test faults bench lint format

demo: .venv/installed
	$(BIN)/spejl demo

# The tests start many processes, so the source is compiled for them first. They also wait a good
# deal, so there are more workers than a small machine has cores.
test: .venv/installed-dev
	$(BIN)/python -m compileall -q daemon parsers pipelines store
	$(BIN)/pytest --numprocesses 4 --dist worksteal

faults: .venv/installed-dev
	$(BIN)/pytest --long --capture=no tests/daemon/faults

bench: .venv/installed-dev
	$(BIN)/python -m compileall -q daemon parsers pipelines store
	$(BIN)/python -m bench --scale $(SCALE) $(ONLY)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: .venv/installed-dev
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[browser,dev,ocr,workers]'
	touch $@ .venv/installed
