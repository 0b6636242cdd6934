"""Compares an exported module with TorchScript."""

import io

import numpy as np
import torch

import verglas
from tests.export.compiled import Iree
from tests.support import archive_of, difference, plain
from verglas.dialects.literals import leaves

UPSTREAM = {"builtin", "func", "linalg", "tensor", "arith", "math", "scf", "cf", "ml_program"}


def noise(*shape, seed=0):
    return torch.from_numpy(np.random.default_rng(seed).normal(size=shape).astype(np.float32))


def stream(count, *shape):
    return [("forward", (noise(*shape, seed=seed),)) for seed in range(count)]


def flat(result):
    return [leaf for leaf in leaves(plain(result)) if leaf is not None]


def assert_exports(module, calls, path, *, warm_up=(), dynamic=None, iree=False, tolerance=1e-4):
    """Each method's first call is its example. Returns the text."""
    archive = archive_of(module)
    reference, model = torch.jit.load(io.BytesIO(archive)), verglas.load(io.BytesIO(archive))
    for method, arguments in warm_up:
        getattr(reference, method)(*arguments)
        model[method](*plain(arguments))
    verglas.export(model, path, {name: plain(given) for name, given in reversed(calls)}, dynamic)
    exported = verglas.load(path)
    assert {op.dialect_name() for op in exported.to_ir().walk()} <= UPSTREAM
    runners = [exported, Iree(path)] if iree else [exported]
    for number, (method, arguments) in enumerate(calls):
        tensors = [leaf for leaf in flat(arguments) if isinstance(leaf, np.ndarray)]
        with torch.no_grad(), torch.jit.optimized_execution(False):
            want = flat(getattr(reference, method)(*arguments))
        for runner in runners:
            got = flat(getattr(runner, method)(*tensors))
            fault = difference(got, want, tolerance, f"{type(runner).__name__}, call {number}")
            assert fault is None, fault
    return path.read_text()
