"""`make exports`: every benchmark model and delay line, in both forms of state, in IREE and in
mlir-runner. It takes minutes, so pytest collects this file only when it is named."""

import pytest

from benchmarks.workloads import WORKLOADS
from tests.export import test_state as state
from tests.export.exporting import assert_exports, workload
from tests.export.upstream import PIPELINE, RUNNER


@pytest.mark.parametrize("form", ["globals", "arguments"])
@pytest.mark.parametrize("name", [*state.DELAY_LINES, *WORKLOADS])
def test_matches_torchscript(name, form, path):
    assert RUNNER, "mlir-runner is not on the PATH"
    if name in WORKLOADS:
        # More than the 64 tokens after which the decoder empties its cache.
        module, calls = workload(name, 70 if WORKLOADS[name].kind == "latency" else 2)
    else:
        make, calls = state.STATEFUL[name]
        module = make()
    # Upstream has no global whose size changes.
    pipeline = None if (name, form) == ("kv_decoder", "globals") else PIPELINE
    assert_exports(module, calls, path, iree=True, pipeline=pipeline, state=form, tolerance=1e-3)
