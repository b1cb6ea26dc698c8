PYTHON ?= python3
export ORT_DISABLE_TELEMETRY := 1
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --prefer-binary
# Unlike `nice`, this gives way at once when a real-time test wakes.
IDLE := chrt --idle 0
# The tests start Python hundreds of times.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo station test test-alone test-rest test-bluetooth campaign mutants lint speed decoding
.PHONY: test-arm soak studies install install-deep

demo: install
	$(BIN)/mubridge demo

station: install
	$(BIN)/mubridge station --simulate --speed 2

test: .venv/dev.done
	@echo "Testing. Each part prints its results when it ends, which takes some minutes."
	@$(MAKE) --jobs 3 --keep-going --output-sync --no-print-directory lint test-alone test-rest

# Output is held back until the end, so a test that hangs must end the run, with its stack.
test-alone: .venv/dev.done
	$(BIN)/python -m pytest -m alone -o faulthandler_timeout=360 -o faulthandler_exit_on_timeout=true

test-rest: .venv/dev.done
	OMP_NUM_THREADS=1 $(IDLE) $(BIN)/python -m pytest -m 'not alone' -n 2 --dist loadfile

test-bluetooth: .venv/dev.done
	$(BIN)/python tools/bluetooth_guest.py

test-arm: .venv/dev.done
	nice $(BIN)/python tools/arm_kit.py

campaign: .venv/dev.done
	$(BIN)/python tools/campaign.py

soak: .venv/dev.done
	$(BIN)/python tools/soak.py

mutants: .venv/dev.done
	$(BIN)/python tools/mutate.py

lint: .venv/dev.done
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	$(IDLE) $(BIN)/pyright
	$(IDLE) $(BIN)/pyright --project firmware/pyright-rp2.json
	$(IDLE) $(BIN)/pyright --project firmware/pyright-esp32.json

speed: .venv/dev.done
	$(BIN)/python tools/speed.py

decoding: .venv/dev.done
	$(BIN)/python tools/accuracy.py
	$(BIN)/python tools/robustness.py

studies: .venv/dev.done
	$(BIN)/python tools/study_speed.py
	$(BIN)/python tools/study_scaling.py
	$(BIN)/python tools/study_nulls.py

install: .venv/host.done
install-deep: .venv/deep.done

.venv/created.done:
	$(PYTHON) -m venv .venv
	@touch $@

.venv/host.done .venv/deep.done: .venv/%.done: pyproject.toml | .venv/created.done
	@echo "Installing mubridge[$*] into .venv. This takes a minute or two, once."
	@$(INSTALL) --editable '.[$*]'
	@touch $@

.venv/dev.done: pyproject.toml tools/install_programs.py | .venv/created.done
	@echo "Installing the test tools into .venv. This takes a few minutes, once."
	@$(INSTALL) --editable '.[dev]'
	@$(INSTALL) --upgrade --target .venv/stubs-rp2 'micropython-rp2-rpi-pico-w-stubs==1.29.*'
	@$(INSTALL) --upgrade --target .venv/stubs-esp32 'micropython-esp32-stubs==1.29.*'
	@$(BIN)/python tools/install_programs.py
	@touch $@ .venv/host.done .venv/deep.done
