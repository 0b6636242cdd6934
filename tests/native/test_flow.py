"""Branches, loops and writes in place, on both engines. `VERGLAS_FUZZ_SEEDS` chooses the seeds."""

import numpy as np
import pytest
from xdsl.dialects.builtin import ModuleOp

from tests.native.fenced import check_fenced
from tests.native.flow_fuzzer import FlowFuzzer
from tests.native.fuzzer import Fuzzer
from tests.native.hosting import Hosted, lowered
from tests.native.reference import interpret
from tests.native.test_fuzz import SEEDS
from verglas.dialects import lin, new_context
from verglas.dialects.verification import verify_program
from verglas.errors import ProgramError
from verglas.lowering.llvm import functions
from verglas.lowering.llvm.arena import CAPACITY, NEEDED
from verglas.runtime.native.jit import host_target
from verglas.runtime.native.version import Arena, NativeVersion
from verglas.runtime.numpy_version import NumpyVersion
from verglas.transforms.lin_canonicalize import LinCanonicalize
from verglas.transforms.lin_dead_code import LinDeadCode

pytestmark = pytest.mark.filterwarnings("ignore:.*fork")


def outcome(run, *arguments):
    try:
        return run(*arguments)
    except ProgramError:
        return None


def assert_same(got, want):
    assert (got is None) == (want is None)
    for found, wanted in zip(got or (), want or (), strict=True):
        np.testing.assert_array_equal(found, wanted, strict=True)


def check(function, version, calls):
    targets = lin.overwritten(function)
    for arguments in calls:
        want, after = outcome(interpret, function, arguments), list(arguments)
        if want is not None:
            count = len(want) - len(targets)
            for target, value in zip(targets, want[count:], strict=True):
                after[target] = value
            want = want[:count]
        given = [x if isinstance(x, int) else x.copy() for x in arguments]
        got = outcome(Hosted(function, version), *given)
        assert_same(got, want)
        assert_same(given, after)
        arrays = [x for x in (*(got or ()), *given) if isinstance(x, np.ndarray)]
        assert not any(np.shares_memory(x, y) for i, x in enumerate(arrays) for y in arrays[:i])


@pytest.fixture(autouse=True)
def small_arguments_are_lent(monkeypatch):
    """Loops write them in place, until a turn writes a multiple of 8 elements."""

    def is_worth_logging(scheduler, buffer, written, turns):
        return written == 1 or scheduler.schedule.typical(written) % 8

    monkeypatch.setattr(functions._Scheduler, "is_worth_logging", is_worth_logging)


@pytest.fixture
def tight_arena(monkeypatch):
    """Room for no more than was asked, so that a call stops at each place where it can."""
    grow = Arena.grow

    def sparingly(arena):
        wanted = arena.header[NEEDED]
        arena.memory = arena.memory[:0]
        if has_grown := grow(arena):
            arena.header[CAPACITY], arena.memory[:] = wanted, 0x7F
        return has_grown

    monkeypatch.setattr(Arena, "grow", sparingly)


@pytest.mark.parametrize("seed", SEEDS)
def test_native_code_matches(seed, tight_arena):
    fuzzer = FlowFuzzer(seed)
    check(fuzzer.kernel, NativeVersion(lowered(fuzzer.kernel), 1), fuzzer.calls)


@pytest.mark.parametrize("seed", SEEDS)
def test_native_code_stays_within_its_buffers(seed):
    fuzzer = FlowFuzzer(seed + 10**6)
    check_fenced(fuzzer.kernel, *fuzzer.calls, target=host_target())


@pytest.mark.parametrize("seed", SEEDS)
def test_numpy_matches(seed):
    for fuzzer in map(FlowFuzzer, range(seed * 5, seed * 5 + 5)):
        check(fuzzer.kernel, NumpyVersion(lowered(fuzzer.kernel)), fuzzer.calls)


@pytest.mark.parametrize("seed", SEEDS)
def test_numpy_gives_every_primitive_memory_of_its_own(seed):
    fuzzer = Fuzzer(seed, symbols=seed % 3)
    check(fuzzer.kernel, NumpyVersion(lowered(fuzzer.kernel)), fuzzer.calls)


@pytest.mark.parametrize("seed", SEEDS)
def test_passes_keep_the_meaning(seed):
    fuzzer = FlowFuzzer(seed)
    module = ModuleOp([fuzzer.kernel.clone()])
    for transform in (LinCanonicalize(), LinDeadCode()):
        transform.apply(new_context(), module)
        verify_program(module)
    for arguments in fuzzer.calls:
        assert_same(*(outcome(interpret, x, arguments) for x in (*module.ops, fuzzer.kernel)))
