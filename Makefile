# Every target installs what it lacks first. `make run ARGS='--port 8000'` and `make test ARGS=tests/cli` pass ARGS on.
BIN := .venv/bin
PYTEST := $(BIN)/pytest -n 3 --dist worksteal
COMPILE := UV_CUSTOM_COMPILE_COMMAND='make lock' scripts/uv pip compile --quiet --universal --generate-hashes \
	--python-version 3.11 pyproject.toml

.PHONY: up down logs invite nats-users join leave backup restore setup run demo test-setup test test-full test-docker check lock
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
	@scripts/system-packages git git-lfs postgresql nats-server openssh-server gcc libc6-dev chromium nginx openssl
	@scripts/python-packages dev

test: test-setup
	$(PYTEST) -m 'not slow' $(ARGS)

test-full: test-setup
	$(PYTEST) -m slow $(ARGS)

check:
	@scripts/python-packages dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

lock:
	$(COMPILE) --output-file requirements/runtime.txt $(ARGS)
	$(COMPILE) --group dev --constraints requirements/runtime.txt --output-file requirements/dev.txt $(ARGS)
