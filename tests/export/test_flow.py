"""Random functions with branches and loops mean the same after `lin-to-linalg`."""

import pytest
from xdsl.dialects.builtin import ModuleOp

import verglas
from tests.export.compiled import Iree
from tests.export.exporting import flat
from tests.native.flow_fuzzer import FlowFuzzer
from tests.native.hosting import passed
from tests.native.reference import interpret
from tests.support import assert_same
from verglas.dialects import new_context
from verglas.lowering.linalg.lin_to_linalg import LinToLinalg


def assert_keeps_its_meaning(seed, path, runner):
    fuzzer = FlowFuzzer(seed)
    LinToLinalg().apply(new_context(), module := ModuleOp([fuzzer.kernel.clone()]))
    path.write_text(str(module))
    function = getattr(runner(path), fuzzer.kernel.sym_name.data)
    for arguments in fuzzer.calls:
        try:
            want = interpret(fuzzer.kernel, arguments)
        except (verglas.ProgramError, IndexError):
            continue  # an index out of range is undefined in an export
        assert_same(flat(function(*passed(fuzzer.kernel, arguments))), flat(want))


@pytest.mark.parametrize("seed", range(20))
def test_on_numpy(seed, path):
    assert_keeps_its_meaning(seed, path, verglas.load)


@pytest.mark.parametrize("seed", [37, 42, 62, 66, 117])
def test_in_iree(seed, path):
    assert_keeps_its_meaning(seed, path, Iree)
