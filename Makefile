# Each target makes its own virtual environment under build/. The demo's has no torch.
PYTHON ?= python3
.PHONY: demo demo-c demo-web test exports lint mutants floors bench clean
.PRECIOUS: build/%/ready

demo: build/demo/ready
	@build/demo/bin/python examples/find_speech.py $(if $(WAV),"$(WAV)")

demo-c: build/demo/ready
	@build/demo/bin/python examples/build_detector.py build/demo-c
	@$(CC) -O2 -Ibuild/demo-c examples/c/find_speech.c build/demo-c/vad.o -lm -o build/demo-c/find_speech
	@build/demo-c/find_speech "$(or $(WAV),examples/speech.wav)"

demo-web: build/link/ready
	@build/link/bin/python examples/build_detector.py build/demo-web wasm32
	@cp examples/web/* examples/speech.wav build/demo-web
	build/link/bin/python -m http.server --bind 127.0.0.1 --directory build/demo-web

test: build/test/ready
	build/test/bin/lit -q lit_tests
	build/test/bin/pytest -q -n auto $(ARGS)

# Every benchmark model in IREE and in upstream MLIR, which is installed unless it is on the PATH.
exports: build/test/ready $(if $(shell command -v mlir-runner),,build/mlir/bin/mlir-runner)
	PATH="$$PATH:$(CURDIR)/build/mlir/bin" build/test/bin/pytest -q tests/export/every_workload.py $(ARGS)

build/mlir/bin/mlir-runner:
	micromamba create -q -y -p "$(CURDIR)/build/mlir" -c conda-forge mlir=21

lint: build/test/ready
	build/test/bin/ruff check
	build/test/bin/ruff format --check -q
	PATH="$(CURDIR)/build/test/bin:$$PATH" .ci/typecheck

# Breaks the passes in thousands of small ways, and lists those that no lit test notices.
mutants: build/mutants/ready
	build/mutants/bin/python -m tests.mutants $(ARGS)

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
# Where Python may not write bytecode, every process would otherwise compile the source again.
build/%/ready: pyproject.toml
	$(PYTHON) -m venv build/$*
	build/$*/bin/python -m pip install -q -e '.[$*]'
	build/$*/bin/python -m pip install -q --no-deps silero-vad==6.3
	build/$*/bin/python -m compileall -q src dialects transforms lowering
	@touch $@

clean:
	rm -rf build
