# `tests/stack/stack help` describes the stack, and ENGINE, PROFILE and the other settings.

STACK := tests/stack/stack
WITH_STACK := . ./.stack/env &&
E2E := --test e2e
CASES := cases:: examples::
ALONE := restarts::
MORE := $(shell grep '^[a-z]' tests/e2e/more.txt)
ONE_BY_ONE := -- --ignored --test-threads=1 --nocapture

PEERS := $(CURDIR)/target/peers
PROFILE ?= debug
export PROFILE
RELEASE := $(if $(filter release,$(PROFILE)),--release)

SCRIPTS = $(wildcard $(shell git ls-files --cached --others --exclude-standard '*.sh' ':!tests/stack/*/*.sh'))

.PHONY: up down test test-alone test-without-stack test-more test-fast test-cases test-mysql test-queries test-wagtail test-chart test-image
.PHONY: sim sim-data sim-bugs migrations chaos soak upgrade bench bench-peers scale demo crds clippy lint

# These use the distributed Connect cluster throughout. See tests/e2e/harness/connect.rs.
chaos upgrade test-image bench bench-peers scale: export CONNECT := cluster

# Built without the tests, the dependencies would get other features and be compiled twice.
up:
	@$(STACK) check-build
	cargo build --locked $(RELEASE) --bin indexpipe $(E2E)
	$(STACK) up

down:
	$(STACK) down

# One build of everything keeps both cores busy, which the library alone does not.
# The tests in restarts.rs each need the stack to themselves, and mostly wait. Those that need no stack run beside them.
test:
	@$(STACK) check-build
	cargo test --locked --no-run --lib --tests
	$(MAKE) up
	$(MAKE) --jobs=2 --output-sync=recurse test-alone test-without-stack
	$(WITH_STACK) RUST_TEST_THREADS=6 cargo test --locked $(E2E) -- $(addprefix --skip ,$(ALONE) $(MORE))

test-alone:
	$(WITH_STACK) cargo test --locked $(E2E) -- $(ALONE) --test-threads=1 $(addprefix --skip ,$(MORE))

test-without-stack:
	$(MAKE) test-fast
	$(MAKE) test-chart

test-more: up
	$(WITH_STACK) RUST_TEST_THREADS=4 cargo test --locked $(E2E) -- $(MORE)

# test-fast plays these against PostgreSQL. This plays them on the whole stack.
test-cases: up
	$(WITH_STACK) RUST_TEST_THREADS=4 cargo test --locked $(E2E) -- $(CASES)

test-mysql: up
	$(WITH_STACK) RUST_TEST_THREADS=4 cargo test --locked $(E2E) -- --include-ignored --skip bench:: mysql::

# Installs Wagtail from PyPI, and takes over its index.
test-wagtail: WAGTAIL := $(CURDIR)/target/wagtail
test-wagtail: up
	$(STACK) exec python -m venv $(WAGTAIL)
	$(WAGTAIL)/bin/pip install --quiet --requirement examples/wagtail/requirements.txt
	$(WITH_STACK) WAGTAIL=$(WAGTAIL) cargo test --locked $(E2E) $(ONE_BY_ONE) wagtail::

# All that needs no service but the databases. Takes SEED, SCHEMAS and HISTORIES.
test-fast:
	@$(STACK) check-build
	$(STACK) with-postgres cargo test --locked --no-fail-fast --lib --test unit --test layout --test postgres --test sim --test data_path
	$(STACK) with-postgres $(STACK) with-mysql cargo test --locked --test mysql
	MYSQL=8.0 SCHEMAS=$${SCHEMAS:-10} QUERIES=$${QUERIES:-20} $(STACK) with-postgres $(STACK) with-mysql cargo test --locked --test mysql
	POSTGRES=14 SEED=$${SEED:-41} SCHEMAS=$${SCHEMAS:-20} QUERIES=$${QUERIES:-40} $(STACK) with-postgres cargo test --locked --test postgres -- --skip with_icu::

test-queries:
	QUERIES=$(or $(QUERIES),2000) $(STACK) with-postgres $(STACK) with-mysql cargo test --locked --test postgres --test mysql -- random_queries

# Only our own crate is optimized, so the dependencies need no second build.
OPTIMIZED := --config profile.dev.package.indexpipe.opt-level=2
sim:
	HISTORIES=$(or $(HISTORIES),100000) cargo test --locked $(OPTIMIZED) --test sim -- --nocapture

sim-data:
	HISTORIES=$(or $(HISTORIES),20000) cargo test --locked $(OPTIMIZED) --test data_path -- --nocapture

sim-bugs:
	cd tests && python3 -B -m planted_bugs

test-chart:
	$(STACK) exec tests/chart/run.sh

# Builds both images, and runs a pipeline with every pod started from one. Needs root.
test-image: IMAGES := $(or $(INDEXPIPE_CACHE),/var/tmp/indexpipe-0)/images
test-image: down
	tests/image/build.sh $(IMAGES)
	$(MAKE) up IMAGES=$(IMAGES)
	$(WITH_STACK) IMAGES=$(IMAGES) cargo test --locked $(E2E) $(ONE_BY_ONE) image::; status=$$?; $(STACK) down; exit $$status

STEPS ?= 2000
PIPELINES ?= 8
migrations: up
	$(WITH_STACK) STEPS=$(STEPS) PIPELINES=$(PIPELINES) cargo test --locked $(E2E) random_migrations::

chaos: up
	$(WITH_STACK) cargo test --locked $(E2E) $(ONE_BY_ONE) --skip bench:: --skip mysql:: --skip upgrade:: --skip image:: --skip soak:: --skip wagtail::

# Heavy writes that must raise no false alarm. Takes MINUTES, and WRITES a second for each of four pipelines.
soak: up
	$(WITH_STACK) cargo test --locked $(E2E) $(ONE_BY_ONE) soak::

# From each release to the working tree. The first run builds those releases.
upgrade: up
	$(WITH_STACK) cargo test --locked $(E2E) $(ONE_BY_ONE) upgrade::

# From a fresh stack, whose JVMs are set for speed. scale takes PRODUCTS, CONSUMERS and CLAIMS.
# BASELINE is the path of another release build, which bench then measures in turns with this one.
bench: MEASURES := bench::catalog bench::standalone bench::mysql bench::idle bench::roll_up bench::embeddings bench::transform \
	bench::queries bench::small_pipelines bench::bad_rows bench::spot_checks $(if $(BASELINE),bench::baseline)
bench-peers: MEASURES := bench::catalog bench::peers
scale: MEASURES := bench::scale bench::claims
scale: export PATIENCE := 1800
bench bench-peers scale: down
	$(if $(filter bench-peers,$@),tests/e2e/bench/peers/install.sh $(PEERS))
	$(MAKE) up PROFILE=release VOLUME_REFRESH=60
	$(WITH_STACK) PROFILE=release PEERS=$(PEERS) cargo test --locked --release $(E2E) $(ONE_BY_ONE) $(MEASURES)

demo: up
	$(WITH_STACK) examples/demo.sh

# Through a variable, so that a failed build leaves the files as they were.
crds:
	mkdir -p crds charts/indexpipe/files
	crd=$$(cargo run -q -- crd) && printf '%s\n' "$$crd" > crds/indexpipelines.yaml
	cp crds/indexpipelines.yaml charts/indexpipe/files/indexpipelines.yaml

clippy:
	@$(STACK) check-build
	cargo clippy --locked --all-targets -- -D warnings

# Django and Wagtail are not installed for the type check.
WITHOUT_LIBRARIES := --ignore-missing-imports --allow-subclassing-any --allow-untyped-decorators

# The stack's own scripts are checked through the entry point that sources them.
lint: clippy
	cargo fmt --check
	$(STACK) exec shellcheck --external-sources --check-sourced --source-path=SCRIPTDIR $(STACK) .ci/run $(SCRIPTS)
	$(STACK) exec mypy --strict --cache-dir=/dev/null tests/stack/podrunner tests/planted_bugs examples/search-by-meaning
	$(STACK) exec mypy --strict --cache-dir=/dev/null $(WITHOUT_LIBRARIES) examples/wagtail
	$(STACK) exec mypy --strict --cache-dir=/dev/null --ignore-missing-imports tests/stack/model/server.py
	cd tests && python3 -B -m planted_bugs --check
	$(STACK) exec actionlint
	$(STACK) exec helm lint --strict charts/indexpipe
