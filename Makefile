# Each target does all its own set-up. It needs some python3, and a Python 3.12+ that uv can find
# or download.
UV := .tools/bin/uv
RUN := $(UV) run --quiet --no-sync
STAN := .tools/stan

.PHONY: demo test notebooks lint bench

demo: .venv/.runtime
	$(RUN) pymc-afts fit data/sp500.csv --model gjr_garch --seed 1

test: .venv/.development
	$(RUN) pytest -n auto --dist loadgroup

# Runs every notebook and every example in the README and docs/. UPDATE=1 keeps the new outputs.
notebooks: .venv/.development
	UPDATE=$(UPDATE) $(RUN) pytest -n auto --dist worksteal tests/manual

lint: .venv/.development
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) mypy
	$(RUN) lint-imports

# BENCH names another script of benchmarks/, with its arguments.
BENCH := peers.py
bench: .venv/.development $(STAN)
	micromamba run -p ./$(STAN) .venv/bin/python benchmarks/$(BENCH)

$(UV):
	python3 -m venv .tools
	.tools/bin/pip install --quiet uv

.venv/.runtime: pyproject.toml | $(UV)
	$(UV) sync --quiet --inexact --no-dev
	touch $@

.venv/.development: pyproject.toml | $(UV)
	$(UV) sync --quiet --inexact --all-extras
	touch $@

$(STAN): | $(UV)
	micromamba create --yes --quiet -p ./$@ -c conda-forge cmdstan r-stochvol
