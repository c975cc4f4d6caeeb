# Each target does its own set-up. All that they need is Python 3.11 or newer.

RECENT := import sys; sys.exit(sys.version_info < (3, 11))
PYTHON ?= $(shell for python in python3 python python3.14 python3.13 python3.12 python3.11; do \
	$$python -c '$(RECENT)' 2>/dev/null && echo $$python && break; done)
OPENCL_PREFIX := from fpviz.compiler import toolchain as t; print(t.ensure().found[t.packages.POCL].parents[1])
VENV := .venv
BIN := $(VENV)/bin
export PATH := $(CURDIR)/$(BIN):$(PATH)

.PHONY: run test test-all lint vkfft figures

# For example: make run ARGS="kernel.cl --no-browser"
run: $(VENV)/installed
	$(BIN)/fpviz serve $(ARGS)

# Listing the devices fetches the toolchain where its progress can be seen.
test: $(VENV)/installed-dev
	$(BIN)/fpviz devices
	$(BIN)/python -m pytest --numprocesses 2 --dist loadfile $(ARGS)

# It also needs pdflatex with booktabs, which Debian has in texlive-latex-recommended.
test-all:
	$(MAKE) test ARGS="-m '' $(ARGS)"

# The optional FFT library. It compiles with g++, against the toolchain's OpenCL.
vkfft: $(VENV)/installed
	$(BIN)/fpviz devices
	tools=$$($(BIN)/python -c '$(OPENCL_PREFIX)') && VKFFT_BACKEND=opencl CPATH="$$tools/include" \
		LIBRARY_PATH="$$tools/lib" $(BIN)/python -m pip install 'pyvkfft>=2025.1'

# For example: make figures ARGS="--clang ./nsan/bin/clang --only speed"
figures: $(VENV)/installed-dev
	$(BIN)/python analyses/figures.py $(ARGS)

lint: $(VENV)/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

$(VENV)/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/python -m pip install --editable .
	touch $@

$(VENV)/installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/python -m pip install --editable '.[dev]'
	touch $@ $(VENV)/installed

$(BIN)/pip:
	@"$(PYTHON)" -c '$(RECENT)' 2>/dev/null || { \
		echo "fpviz needs Python 3.11 or newer. Name one: make PYTHON=/path/to/python3" >&2; exit 1; }
	"$(PYTHON)" -m venv $(VENV)
