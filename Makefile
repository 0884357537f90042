# make run                    the service, with a simulated room
# make run SOURCE=lesson.mp4  or SOURCE=rtsp://...: with a real one
# make test                   lint, types and tests
# make lock                   move both lock files to the latest releases

# SOURCE reaches the service through the environment, so neither make nor a shell interprets it.
unexport SOURCE
MAKEOVERRIDES :=
export PATH := $(CURDIR)/.tools/bin:$(PATH)

.PHONY: run test lock

run: export CLASSPULSE_SOURCE := $(or $(value SOURCE),simulated)
run:
	@scripts/setup run
	@exec scripts/run

test:
	@scripts/setup test
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports
	npm --prefix web run check
	.venv/bin/python -m pytest --numprocesses 2 --dist loadfile

lock:
	@scripts/setup lock
	uv pip compile pyproject.toml --quiet --upgrade --universal --all-extras \
	  --python-version $$(cat .python-version) --no-emit-package classpulse \
	  --custom-compile-command 'make lock' --output-file requirements.lock
	npm --prefix web run lock
