# For Debian 12, Ubuntu 24.04 and later.
#   make setup   installs missing system packages, makes .venv and builds Ferrite into it
#   make test    runs the C++ and Python tests; PYTEST_OPTIONS=--thorough adds the long ones
#   make demo    times BERT and ResNet-50 in eager PyTorch and in Ferrite
#   make lint    checks format, lint and types
#   make format  formats all code
#   make docs    generates docs/operators.md
#   make wheel   builds a wheel in dist/, for the torch in .venv

PYTHON ?= python3
JOBS ?= $(shell nproc)
BUILD := build/dev
BIN := .venv/bin
SITE_PACKAGES = $(shell $(BIN)/python -c 'import sysconfig; print(sysconfig.get_path("platlib"))')
CPP_FILES = $(shell find bridge src tests -name '*.cpp' -o -name '*.h' -o -name '*.cuh')

PACKAGES := g++ cmake ninja-build ccache llvm-19-dev libsleef-dev libfmt-dev libxxhash-dev libzstd-dev zlib1g-dev \
            libcereal-dev libgtest-dev librapidcheck-dev python3-venv python3-dev ca-certificates
STATES = $(shell dpkg-query --show --showformat '$${Package}:$${db:Status-Status} ' $(PACKAGES) 2>/dev/null)
MISSING = $(filter-out $(STATES:%:installed=%),$(PACKAGES))
APT = $(if $(filter 0,$(shell id -u)),,sudo) env DEBIAN_FRONTEND=noninteractive apt-get

export CMAKE_BUILD_PARALLEL_LEVEL := $(JOBS)
export CMAKE_CXX_COMPILER_LAUNCHER := ccache

.PHONY: setup test demo lint format docs wheel system-packages

setup: $(BUILD)/installed
	cmake --build $(BUILD) --target _bridge
	cmake --install $(BUILD) --prefix "$(SITE_PACKAGES)"

# The C++ tests take NVRTC from torch's CUDA 13 or CUDA 12 packages, and so need no toolkit.
test: NVRTC_PATH = $(SITE_PACKAGES)/nvidia/cu13/lib:$(SITE_PACKAGES)/nvidia/cuda_nvrtc/lib
test: setup
	cmake --build $(BUILD)
	LD_LIBRARY_PATH="$(NVRTC_PATH)$(LD_LIBRARY_PATH:%=:%)" \
	  ctest --test-dir $(BUILD) --parallel $(JOBS) --output-on-failure --no-tests=error
	OMP_NUM_THREADS=2 $(BIN)/pytest --numprocesses $(JOBS) $(PYTEST_OPTIONS)

demo: setup
	$(BIN)/python examples/demo.py

lint: setup
	@$(BIN)/clang-format --dry-run --Werror $(CPP_FILES)
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy
	$(BIN)/run-clang-tidy.py -quiet -j $(JOBS) -p $(BUILD) -clang-tidy-binary $(BIN)/clang-tidy

format: .venv/installed
	@$(BIN)/clang-format -i $(CPP_FILES)
	$(BIN)/ruff check --select I --fix
	$(BIN)/ruff format

docs: setup
	$(BIN)/python tools/list_operators.py > docs/operators.md

wheel: .venv/installed
	$(BIN)/pip wheel --verbose --no-build-isolation --no-deps --wheel-dir dist .

system-packages:
	$(if $(MISSING),$(APT) update && $(APT) install --yes --no-install-recommends $(MISSING))

$(BIN)/pip: | system-packages
	$(PYTHON) -m venv .venv

# pip reads dependency groups since 25.1.
.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet "pip>=25.1"
	$(BIN)/pip install --group dev
	touch $@

$(BUILD)/installed: .venv/installed
	$(BIN)/pip install --verbose --no-build-isolation --no-deps --editable . \
	  -C build-dir=$(BUILD) -C install.strip=false -C cmake.define.FERRITE_TESTS=ON
	touch $@
