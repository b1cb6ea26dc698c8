PYTHON ?= python3
export ORT_DISABLE_TELEMETRY := 1
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --prefer-binary

.PHONY: demo test test-bluetooth campaign mutants lint speed decoding install install-deep

demo: install
	$(BIN)/mubridge demo

test: lint
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest -m 'not alone' -n 2 --dist loadfile
	$(BIN)/python -m pytest -m alone

test-bluetooth: .venv/dev.done
	$(BIN)/python tools/bluetooth_guest.py

campaign: .venv/dev.done
	$(BIN)/python tools/campaign.py

mutants: .venv/dev.done
	$(BIN)/python tools/mutate.py

lint: .venv/dev.done
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/pyright
	$(BIN)/pyright --project firmware/pyright-rp2.json
	$(BIN)/pyright --project firmware/pyright-esp32.json

speed: .venv/dev.done
	$(BIN)/python tools/speed.py

decoding: .venv/dev.done
	$(BIN)/python tools/accuracy.py
	$(BIN)/python tools/robustness.py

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
