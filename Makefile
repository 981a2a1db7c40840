# Every target installs what it lacks first. `make run ARGS='--port 8000'` and `make test ARGS=tests/cli` pass ARGS on.
BIN := .venv/bin
PYTEST := $(BIN)/pytest -n 3 --dist worksteal
SLOW := slow
ON_CONTAINERS := tests/runtime/test_bus.py tests/runtime/test_events.py tests/runtime/test_schemas.py \
	tests/engine/test_runs.py tests/vault/test_secrets.py tests/train/test_landings.py
COMPILE := UV_CUSTOM_COMPILE_COMMAND='make lock' scripts/uv pip compile --quiet --universal --generate-hashes \
	--python-version 3.11

# Many CI machines set it, and each of pytest's processes would then compile all the tests anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: bench up down logs invite nats-users join leave backup restore setup run demo test-setup test test-full test-docker chaos check lock release
.NOTPARALLEL:

# With Docker Compose. These need neither Python nor `make setup`.
up down logs invite nats-users join leave:
	@deploy/stack $@ $(ARGS)

backup restore:
	@deploy/stack $@ "$$FILE"

setup:
	@scripts/system-packages git git-lfs postgresql nats-server
	@scripts/python-packages runtime

run: setup
	@exec $(BIN)/domo up $(ARGS)

demo: setup
	@exec $(BIN)/domo demo

test-setup:
	@scripts/system-packages git git-lfs postgresql nats-server openssh-server gcc libc6-dev chromium-headless-shell \
		nginx openssl curl jq
	@scripts/python-packages dev

test: test-setup
	$(PYTEST) -m 'not slow' $(ARGS)

# Chromium drops its requests whenever a container joins a network, so it runs before any stack. The images are built
# beside all the tests that need none. Of the four processes, one mostly waits for Docker.
test-full: test-setup
	@scripts/together 'scripts/system-packages make nodejs npm golang-go cargo' \
		'scripts/gitea && scripts/hermes && scripts/python-tool peers $(BIN)/python'
ifdef ARGS
	$(PYTEST) -m '$(SLOW)' $(ARGS)
else
	scripts/together "$(BIN)/pytest -m '$(SLOW) and images' tests/compose" "$(PYTEST) -m '$(SLOW) and browser' && \
		$(BIN)/pytest -n 4 --dist loadgroup -m '$(SLOW) and not (browser or images)'"
	SERVERS=containers $(PYTEST) -m 'not slow' $(ON_CONTAINERS)
endif

# One process has the tests that share a stack, and the other does the rest meanwhile.
test-docker: test-setup
	SERVERS=containers $(BIN)/pytest -n 2 --dist loadgroup $(or $(ARGS),$(ON_CONTAINERS) tests/compose)

# ARGS choose the rows: see docs/benchmarks.md.
bench: setup
	@scripts/python-packages dev
	@scripts/python-tool peers $(BIN)/python
	@$(BIN)/python -m bench $(ARGS)

chaos: test-setup
	@$(BIN)/python -m tests.chaos $(ARGS)

check:
	@scripts/python-packages dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

lock:
	$(COMPILE) pyproject.toml --output-file requirements/runtime.txt $(ARGS)
	$(COMPILE) pyproject.toml --group dev --constraints requirements/runtime.txt --output-file requirements/dev.txt $(ARGS)
	$(COMPILE) requirements/hermes.in --output-file requirements/hermes.txt $(ARGS)
	$(COMPILE) requirements/peers.in --output-file requirements/peers.txt $(ARGS)

# Records what this version offers and stores, for the tests of all later ones.
release: test-setup
	$(BIN)/pytest --basetemp=/tmp/domo-release tests/compatibility/record.py
