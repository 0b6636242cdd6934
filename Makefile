# Each target makes its own virtual environment under build/. The demo's has no torch.
PYTHON ?= python3
.PHONY: demo test lint floors bench clean
.PRECIOUS: build/%/ready

demo: build/demo/ready
	@build/demo/bin/python examples/find_speech.py $(if $(WAV),"$(WAV)")

test: build/test/ready
	build/test/bin/lit -q lit_tests
	build/test/bin/pytest -q -n auto $(ARGS)

lint: build/test/ready
	build/test/bin/ruff check
	build/test/bin/ruff format --check -q
	PATH="$(CURDIR)/build/test/bin:$$PATH" .ci/typecheck

# The lowest versions that pyproject.toml allows, and no torch.
floors: build/floors/ready
	build/floors/bin/pytest -q -o filterwarnings= tests/test_smoke.py

build/floors/ready: pyproject.toml .ci/floors.py
	$(PYTHON) -m venv --clear build/floors
	$(PYTHON) .ci/floors.py > build/floors/constraints.txt
	build/floors/bin/python -m pip install -q -c build/floors/constraints.txt -e '.[scipy]' pytest
	@touch $@

bench: build/bench/ready
	build/bench/bin/python -m benchmarks.race $(ARGS)

# Silero VAD's package is wanted only for its model files, so it comes without its dependencies.
build/%/ready: pyproject.toml
	$(PYTHON) -m venv build/$*
	build/$*/bin/python -m pip install -q -e '.[$*]'
	build/$*/bin/python -m pip install -q --no-deps silero-vad==6.3
	@touch $@

clean:
	rm -rf build
