PYTHON ?= python3
VENV ?= .venv
FUZZ_SECONDS ?= 20
export PATH := $(abspath $(VENV))/bin:$(PATH)
export GBDT_BUILD_DIR ?= build/dev
# With --jobs, Ninja would find a jobserver in MAKEFLAGS whose file descriptors are closed.
unexport MAKEFLAGS

NATIVE_SOURCES := $(shell find benches csrc examples tests/cpp tests/cuda tests/native -name '*.[ch]pp' -o -name '*.[ch]' -o -name '*.cu' -o -name '*.cuh')
BUILD_INPUTS := pyproject.toml setup.py $(shell find csrc -type f)
LIBCXX := build/libcxx/lib/libc++.a
INSTALL := $(VENV)/bin/pip install --quiet --no-build-isolation --editable

.DELETE_ON_ERROR:
.PHONY: demo test test-cpp bench docs site lint format install-tools install-extras
.PHONY: check-arm check-arm-clang check-macos check-windows check-windows-python check-packages
.PHONY: check-library check-sanitizers check-standalone check-versions check-workflows fuzz

demo: $(VENV)/.built
	$(VENV)/bin/python examples/demo.py

test: $(VENV)/.built $(VENV)/.extra-test
	$(VENV)/bin/pytest --numprocesses=auto --maxprocesses=8 --dist=loadfile

# Separate from `test`, because it requires doctest and compiles the core again, with assertions.
test-cpp: $(VENV)/.tools
	cmake -S csrc -B build/test-cpp -GNinja -DGBDT_UNIT_TESTS=ON -DGBDT_ASSERTIONS=ON -DGBDT_CUDA=OFF \
	  -DCMAKE_BUILD_TYPE=None -DCMAKE_CXX_FLAGS='-Og -g1' >/dev/null
	cmake --build build/test-cpp --target unit_tests
	build/test-cpp/unit_tests/unit_tests

bench: $(VENV)/.built $(VENV)/.extra-bench
	$(VENV)/bin/python -m benches train

docs: $(VENV)/.built
	$(VENV)/bin/python docs/write_parameters.py >docs/parameters.md

site: $(VENV)/.built $(VENV)/.extra-docs
	$(VENV)/bin/mkdocs build --strict

lint: $(VENV)/.built $(VENV)/.extra-lint
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports --no-cache
	$(VENV)/bin/clang-format --dry-run --Werror $(NATIVE_SOURCES)
	.ci/tidy

format: $(VENV)/.extra-lint
	$(VENV)/bin/ruff format .
	$(VENV)/bin/clang-format -i $(NATIVE_SOURCES)

install-tools: $(VENV)/.tools

# One pip call, because each call resolves the dependencies and builds the editable wheel again.
install-extras: $(VENV)/.tools
	$(INSTALL) '.[test,lint,docs,cross]'
	touch $(addprefix $(VENV)/,.built .extra-test .extra-lint .extra-docs .extra-cross)

check-arm: build/fingerprints.txt
	.ci/check-arm

check-arm-clang: build/fingerprints.txt $(LIBCXX)
	.ci/check-arm-clang

check-macos: $(VENV)/.extra-cross $(LIBCXX)
	.ci/check-macos

check-windows: build/fingerprints.txt
	.ci/check-windows

check-windows-python: $(VENV)/.built $(VENV)/.extra-cross
	.ci/check-windows-python

check-versions: $(VENV)/.tools
	$(VENV)/bin/pip install --quiet uv
	.ci/check-versions

check-workflows:
	actionlint .github/workflows/*.yml

check-packages: $(VENV)/.tools
	.ci/check-packages

check-library: build/fingerprints.txt
	.ci/check-library

check-sanitizers: build/fingerprints.txt
	.ci/check-sanitizers

check-standalone: $(VENV)/.tools
	.ci/check-standalone

fuzz: check-sanitizers
	.ci/fuzz $(FUZZ_SECONDS)

timed-%:
	@.ci/time-step $* make --no-print-directory $*

# The expected output of every other build of fingerprint.cpp. It is compiled here and not by CMake,
# because GBDT_BUILD_DIR may be a build of the sdist, which has no tests.
build/fingerprints.txt: tests/native/fingerprint.cpp $(VENV)/.built
	mkdir -p build
	$(CXX) -std=c++20 -O1 -ffp-contract=off -Icsrc -Icsrc/include $< gbdt/lib/libgbdt.a -pthread -o build/fingerprint
	build/fingerprint 1 >$@

$(LIBCXX):
	.ci/download-libcxx

$(VENV)/.tools:
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/pip install --quiet 'setuptools>=77' auditwheel build patchelf pybind11 cmake ninja
	touch $@

$(VENV)/.built: $(VENV)/.tools $(BUILD_INPUTS)
	$(INSTALL) .
	touch $@

$(VENV)/.extra-%: pyproject.toml | $(VENV)/.built
	$(INSTALL) '.[$*]'
	touch $@
