PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready

.PHONY: setup demo quick test test-long test-peers chaos starts lint lock schemas state wheel-check bench bench-setup

setup: $(READY)

# Giving the environment its own pip first takes a quarter of the demo's time, so that is for a Python without one.
$(BIN)/uv:
	$(PYTHON) -m venv --without-pip .venv
	$(PYTHON) -m pip --python $(BIN)/python install --quiet --no-compile uv pip \
		|| { $(PYTHON) -m venv .venv && $(BIN)/python -m pip install --quiet uv; }

$(READY): requirements.lock pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --requirement requirements.lock
	$(BIN)/uv pip install --quiet --python $(BIN)/python --no-deps --editable .
	$(BIN)/python -m compileall -q gate registry
	touch $@

# The demo needs no extra and none of the tests' tools, which take most of the time of `make setup`.
.venv/.installed: requirements.lock pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --constraint requirements.lock --editable .
	touch $@

demo: .venv/.installed
	$(BIN)/driftgate demo

quick: $(READY)
	$(BIN)/pytest --numprocesses 2 --dist worksteal -m "not service and not slow and not long"

test: $(READY)
	$(BIN)/pytest --numprocesses 3 --dist worksteal -m "not long"

test-long: $(READY)
	$(BIN)/pytest --numprocesses 3 --dist worksteal -m long

test-peers: $(READY) .bench/engines/.ready .bench/engines-jars/.ready .bench/debezium/.ready .bench/node/.ready
	$(BIN)/pytest tests/peers --override-ini "addopts=--import-mode=importlib --strict-markers -ra"

.bench/engines/.ready: tests/peers/requirements.txt | $(BIN)/uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(@D)
	$(BIN)/uv pip install --quiet --python $(@D)/bin/python --requirement $<
	touch $@

.bench/engines-jars/.ready: tests/peers/pom.xml
	rm -rf $(@D)
	mvn --batch-mode --quiet --file $< -DexcludeTransitive -DoutputDirectory="$(abspath $(@D))" \
		org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies
	touch $@

.bench/debezium/.ready: deploy/debezium/pom.xml
	rm -rf $(@D)
	mvn --batch-mode --quiet --file $< -DoutputDirectory="$(abspath $(@D))" \
		org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies
	touch $@

.bench/node/.ready: tests/peers/package.json
	rm -rf $(@D) && mkdir -p $(@D) && cp $< $(@D)
	npm install --prefix $(@D) --silent --ignore-scripts --no-audit --no-fund --no-package-lock
	touch $@

chaos: $(READY)
	$(BIN)/python -m tests.chaos.campaign $(ARGS)

starts: $(READY)
	$(BIN)/python -m tests.chaos.starts $(ARGS)

# Options go in ARGS, such as ARGS="--workloads avro-duckdb --runs 5".
bench: bench-setup
	$(BIN)/python -m benchmarks.landing $(ARGS)

bench-setup: $(READY) .bench/peers/.ready .bench/connect/ConfluentResolver.class

.bench/peers/.ready: benchmarks/landing/peers.txt | $(BIN)/uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(@D)
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(@D)/bin/python --requirement $<
	touch $@

.bench/connect/ConfluentResolver.class: benchmarks/landing/contestants/ConfluentResolver.java benchmarks/landing/connect-pom.xml
	mvn --batch-mode --quiet --file $(word 2,$^) -Dmdep.outputFile="$(abspath $(@D))/classpath" \
		org.apache.maven.plugins:maven-dependency-plugin:3.8.1:build-classpath
	javac -proc:none -cp "$$(cat $(@D)/classpath)" -d $(@D) $<

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

schemas: $(READY)
	$(BIN)/python -m schemas.generate

# Stores what this release writes, for the tests of later releases to open.
state: $(READY)
	$(BIN)/python -m tests.release.state

wheel-check: $(READY)
	$(BIN)/python -m tests.release.wheel

# Pins every dependency for all supported Pythons and platforms. Existing pins are kept.
lock: | $(BIN)/uv
	$(BIN)/uv pip compile --quiet pyproject.toml --all-extras --group dev --universal --python-version 3.11 \
		--no-annotate --custom-compile-command "make lock" --output-file requirements.lock
