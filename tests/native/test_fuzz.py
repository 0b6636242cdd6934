import platform

import pytest

from tests.native.fuzzer import Fuzzer
from tests.native.graphs import check
from verglas.lowering.llvm import program
from verglas.lowering.llvm.program import Program
from verglas.lowering.llvm.target import NAMED_TARGETS
from verglas.runtime.native.jit import prepared_module, target_machine


@pytest.mark.parametrize("seed", range(120))
def test_random_graph_matches_numpy(seed, monkeypatch):
    monkeypatch.setattr(program, "_PARALLEL_CYCLES", 10)
    fuzzer = Fuzzer(seed, symbols=[0, 2, 0, 1][seed % 4])
    check(fuzzer.kernel, *fuzzer.calls, tolerance=0, threads=1 + seed % 3)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="runs x86-64 code")
@pytest.mark.parametrize("seed", range(1000, 1020))
def test_plain_x86_matches_numpy(seed):
    fuzzer = Fuzzer(seed, symbols=seed % 3)
    check(fuzzer.kernel, *fuzzer.calls, tolerance=0, target=NAMED_TARGETS["x86-64"])


@pytest.mark.parametrize("cpu", NAMED_TARGETS)
@pytest.mark.parametrize("seed", range(2000, 2004))
def test_random_graph_compiles_for_every_target(cpu, seed):
    target = NAMED_TARGETS[cpu]
    machine = target_machine(target)
    text = Program(Fuzzer(seed, symbols=seed % 3).kernel, target).text()
    assert machine.emit_object(prepared_module(text, machine)).startswith(b"\x7fELF")
