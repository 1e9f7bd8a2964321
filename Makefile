# `make demo` and `make test` install whatever they lack: system packages through apt, Python packages into .venv.

PYTHON ?= python3
BIN := .venv/bin
LLVM = $(shell tools/system_packages.sh llvm-version)
PIP := $(BIN)/python -m pip install --quiet
SANITIZED = PATH="$(abspath $(BIN)):$$PATH" CXX=clang++-$(LLVM) tools/sanitized_build.sh
SOURCES = $(shell find src tests benchmarks examples -name '*.cpp' -o -name '*.h')
WHEEL_BUILD := build-$(shell $(PYTHON) -c 'import sysconfig; print(sysconfig.get_config_var("SOABI"))')
MODEL ?= build/demo.onnx
export ORT_DISABLE_TELEMETRY = 1
export OPENVINO_TELEMETRY_OPTOUT = 1

.PHONY: demo test lint sanitize fuzz format install wheel sdist clean

demo: install
	test -n "$(filter command environment,$(origin MODEL))" || $(BIN)/python examples/make_convnet.py "$(MODEL)"
	$(BIN)/onnxscope profile "$(MODEL)" -o build/report.html
	@echo
	$(BIN)/onnxscope tune "$(MODEL)" --engine any --budget 25 --save build/tuned.onnx -o build/tuning.html
	@echo "The full reports are build/report.html and build/tuning.html"

test: TESTS := ON
test: .venv/has-test-tools install
	$(MAKE) --no-print-directory lint
	build/bin/onnxscope_tests --gtest_brief=1
	$(BIN)/python -m pytest -q -m alone
	$(BIN)/onnxscope machine  # while it is quiet, or every profile below would measure it
	$(BIN)/python -m pytest -q -m "not alone" -n auto
	$(MAKE) --no-print-directory sanitize

# After `make test` has built once: clang-tidy reads that build's commands.
lint:
	$(BIN)/python tools/check_rooms.py
	$(BIN)/ruff format --check .
	$(BIN)/ruff check .
	$(BIN)/python -m mypy
	@clang-format-$(LLVM) --dry-run --Werror $(SOURCES)
	CLANG_TIDY=clang-tidy-$(LLVM) $(BIN)/python tools/tidy.py build

sanitize: .venv/has-test-tools
	$(SANITIZED) address onnxscope_tests onnxscope_fuzz
	build/address/bin/onnxscope_tests --gtest_brief=1
	$(BIN)/python tests/fuzz/fuzz.py replay
	$(SANITIZED) thread onnxscope_pool_tests
	TSAN_OPTIONS=die_after_fork=0 build/thread/bin/onnxscope_pool_tests --gtest_brief=1

# make fuzz [TARGETS="wire text"] [SECONDS=600]
fuzz: .venv/has-test-tools install
	$(SANITIZED) fuzzer onnxscope_fuzz
	$(BIN)/python tests/fuzz/fuzz.py run --seconds $(or $(SECONDS),600) $(TARGETS)

format: .venv/has-test-tools
	$(BIN)/ruff format .
	@clang-format-$(LLVM) -i $(SOURCES)

# $(call build_wheel,ENVIRONMENT,FOLDER) builds in FOLDER, and leaves a wheel for this machine in FOLDER/wheel.
define build_wheel
@echo "Building onnxscope. The first build takes some minutes."
@rm -rf $2/wheel
$1/bin/python -m build --wheel --no-isolation --skip-dependency-check --outdir $2/wheel -Cbuild-dir=$2 \
  -Ccmake.define.ONNXSCOPE_TESTS=$(or $(TESTS),OFF) -Ccmake.define.ONNXSCOPE_WERROR=$(or $(WERROR),OFF)
endef

install: .venv/has-build-tools
	$(call build_wheel,.venv,build)
	$(PIP) --no-deps --force-reinstall build/wheel/*.whl

# make wheel [PYTHON=python3.12]. Each Python has its own folder, and ccache shares the library's objects among them.
wheel: $(WHEEL_BUILD)/tools/ready
	$(call build_wheel,$(<D),$(WHEEL_BUILD))
	PATH="$(abspath $(<D))/bin:$$PATH" auditwheel repair --wheel-dir dist $(WHEEL_BUILD)/wheel/*.whl

sdist: .venv/has-build-tools
	$(BIN)/python -m build --sdist --no-isolation

$(WHEEL_BUILD)/tools/ready: tools/requirements-wheel.txt tools/requirements-build.txt tools/system_packages.sh
	tools/system_packages.sh build
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet -r $<
	touch $@

.venv/has-build-tools: tools/requirements-demo.txt tools/requirements-build.txt tools/system_packages.sh
	tools/system_packages.sh build
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(PIP) -r $<
	touch $@

.venv/has-test-tools: tools/requirements-test.txt tools/requirements-wheel.txt .venv/has-build-tools
	tools/system_packages.sh test
	$(PIP) -r $<
	touch $@

clean:
	rm -rf build build-cpython-* dist
