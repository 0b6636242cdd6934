# Each target makes its own virtual environment under build/. The demo's has no torch.
PYTHON ?= python3
.PHONY: demo test lint bench clean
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
