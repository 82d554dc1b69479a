# Every target sets up what it needs, and says what it installs.

SYSTEM_PYTHON ?= python3
PYTHON310 ?= python3.10
PYTHON := .venv/bin/python
LOCK := requirements.lock
APT_INSTALL := .ci/apt-install
PIP_INSTALL := PATH="$(CURDIR)/.venv/bin:$$PATH" $(PYTHON) -m pip install --quiet \
	--disable-pip-version-check --constraint $(LOCK)

PACKAGES := analyses cloudburst console daemon formats kernels provisioning systemd tasks web
CLOUD_EXTRAS := aws,azure,google,openstack,cloud-tests
# Ubuntu 22.04 brings a pip that is too old to pass settings to a build.
BUILD_TOOLS := pip scikit-build-core nanobind cmake ninja
NATIVE_SOURCES := CMakeLists.txt kernels/CMakeLists.txt $(shell find kernels -name '*.[ch]pp' -o -name '*.cmake')
TEST_PACKAGES := clustalw ncbi-blast+ curl jq libbio-tools-run-alignment-clustalw-perl openssl
VARIANT_TOOLS := bcftools bwa fastp freebayes minimap2 samtools
TEST_PACKAGES += $(VARIANT_TOOLS)
TEST_PACKAGES += jellyfish mash
TEST_PACKAGES += autodock-vina bubblewrap uidmap

UBUNTU := $(shell sed -n 's/^UBUNTU_CODENAME=//p' /etc/os-release)
ifeq ($(UBUNTU),)
TEST_PACKAGES += chromium
else ifeq ($(wildcard /usr/bin/chromium),)
OWN_BROWSER := .venv/.browser
endif
ifeq ($(UBUNTU),jammy)
# Ubuntu 22.04 has no MOPAC, which one example needs.
LEFT_OUT := -k 'not test_the_mopac_example'
else
TEST_PACKAGES += mopac
endif

# The distribution's Python keeps venv and its headers in packages of their own.
BUILD_PACKAGES := g++ $(shell $(SYSTEM_PYTHON) -c 'import sys; \
	print("python3.{0}-venv python3.{0}-dev".format(sys.version_info[1]) * (sys.base_prefix == "/usr"))')

.PHONY: demo env install uninstall test test-oldest lint bench lock clean

demo: .venv/.built
	@mkdir -p build/demo
	.venv/bin/helixbox align examples/elongation_factor_p.fa -o build/demo --tree build/demo
	@head -n 32 build/demo/elongation_factor_p.aln
	@echo "..."
	@echo "The alignment and its tree are in build/demo. For your own sequences:"
	@echo "  .venv/bin/helixbox align FILE"

env: .venv/.built .venv/.tools

# docs/appliance.md describes both, and the variables.
install:
	@SYSTEM_PYTHON="$(SYSTEM_PYTHON)" BUILD_PACKAGES="$(BUILD_PACKAGES)" systemd/install.sh

uninstall:
	@test -e /opt/helixbox/current || { echo "Helixbox is not installed."; exit 1; }
	@/opt/helixbox/current/bin/python -I -m helixbox.systemd.installer uninstall

test: env $(OWN_BROWSER)
	@$(APT_INSTALL) $(TEST_PACKAGES)
	$(PYTHON) -m pytest --numprocesses auto --maxprocesses 8 $(LEFT_OUT)

# A plain install, so this also finds files that the wheel leaves out.
test-oldest: $(OWN_BROWSER)
	@$(APT_INSTALL) $(TEST_PACKAGES)
	@echo "Installing into build/oldest: Helixbox and what its tests need."
	$(PYTHON310) -m venv --clear build/oldest
	build/oldest/bin/pip install --quiet --disable-pip-version-check --constraint $(LOCK) '.[dev]'
	build/oldest/bin/python -m pytest --numprocesses auto --maxprocesses 8 $(LEFT_OUT) $(TESTS)

# The folders install as helixbox.<folder>, so mypy and editors see them through this link.
lint: env
	$(PYTHON) -m ruff check .
	$(PYTHON) -m ruff format --check .
	@mkdir -p build/types && ln -sfn ../.. build/types/helixbox
	cd build/types && ../../$(PYTHON) -m mypy --strict --config-file ../../pyproject.toml \
		$(addprefix -p helixbox.,$(PACKAGES))
	MYPYPATH=build/types $(PYTHON) -m mypy --strict -p benchmarks
	.venv/bin/lint-imports --no-cache

bench: .venv/.built
	@$(APT_INSTALL) dwgsim $(VARIANT_TOOLS)
	@$(APT_INSTALL) clustalw ncbi-blast+ diamond-aligner jellyfish mmseqs2
	@$(APT_INSTALL) bubblewrap uidmap
	@$(APT_INSTALL) clustalo kalign mafft
	@$(APT_INSTALL) cmake $(filter g++%,$(RIG_PACKAGES))
	@$(PIP_INSTALL) pyfamsa==0.7.0
	@$(PYTHON) -m compileall -q $(PACKAGES)
	$(PYTHON) -m benchmarks.run $(if $(DATA),--data "$(DATA)") $(if $(ONLY),--only "$(ONLY)")

lock: .venv/.created
	$(PYTHON) -m pip install --quiet uv
	printf '%s\n' $(BUILD_TOOLS) | .venv/bin/uv pip compile --quiet --universal --python-version 3.10 \
		--no-header --no-annotate --extra dev,fuzz,$(CLOUD_EXTRAS) --output-file $(LOCK) pyproject.toml -

clean:
	rm -rf .venv build

# The lock's h5py has no wheel for Python 3.15.
.venv/.created:
	@$(SYSTEM_PYTHON) -c 'import sys; sys.exit(not (3, 10) <= sys.version_info < (3, 15))' || \
		{ echo "This needs Python 3.10 to 3.14. Name one with SYSTEM_PYTHON=..."; exit 1; }
	@$(APT_INSTALL) $(BUILD_PACKAGES)
	$(SYSTEM_PYTHON) -m venv .venv
	@touch $@

.venv/.built: .venv/.created pyproject.toml $(LOCK) $(NATIVE_SOURCES)
	@echo "Installing into .venv: the dependencies in pyproject.toml, and $(BUILD_TOOLS)."
	@$(PIP_INSTALL) $(BUILD_TOOLS)
	@echo "Compiling the kernels, which takes a minute or two the first time."
	@$(PIP_INSTALL) --no-build-isolation --config-settings=build-dir=build/native --editable .
	@$(PYTHON) -m compileall -q $(PACKAGES)
	@touch $@

.venv/.tools: pyproject.toml $(LOCK) | .venv/.built
	@echo "Installing into .venv: pytest, Biopython, ruff, mypy and import-linter."
	@$(PIP_INSTALL) --no-build-isolation --config-settings=build-dir=build/native --editable '.[dev]'
	@touch $@

# Ubuntu has Chromium only as a snap, which cannot see the tests' files.
.venv/.browser: .venv/.tools
	@echo "Installing Playwright's Chromium into ~/.cache/ms-playwright, and the libraries it needs."
	@$(PYTHON) -m playwright install --with-deps --only-shell chromium
	@touch $@

include tests/rig/rig.mk
