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


class Threaded:
    """Passes each pure function the state that the last one gave."""

    def __init__(self, functions):
        self.functions, self.state = functions, flat(functions.initial_state())

    def __getattr__(self, name):
        def call(*arguments):
            results = flat(getattr(self.functions, name)(*arguments, *self.state))
            self.state = results[-len(self.state) :]
            return results[: -len(self.state)]

        return call


def assert_exports(
    module, calls, path, *, warm_up=(), dynamic=None, iree=False, tolerance=1e-4, state="globals"
):
    """Each method's first call is its example. Returns the text."""
    archive = archive_of(module)
    reference, model = torch.jit.load(io.BytesIO(archive)), verglas.load(io.BytesIO(archive))
    for method, arguments in warm_up:
        getattr(reference, method)(*arguments)
        model[method](*plain(arguments))
    inputs = {name: plain(given) for name, given in reversed(calls)}
    verglas.export(model, path, inputs, dynamic, state)
    exported = verglas.load(path)
    assert {op.dialect_name() for op in exported.to_ir().walk()} <= UPSTREAM
    runners = {"numpy": exported, "IREE": Iree(path)} if iree else {"numpy": exported}
    if "initial_state" in exported.signatures():
        runners = {name: Threaded(runner) for name, runner in runners.items()}
    for number, (method, arguments) in enumerate(calls):
        varying = (dynamic or {}).get(method, {})
        given = [
            leaf
            for position, argument in enumerate(arguments)
            for leaf in flat(argument)
            if isinstance(leaf, np.ndarray) or position in varying
        ]
        with torch.no_grad(), torch.jit.optimized_execution(False):
            want = flat(getattr(reference, method)(*arguments))
        for name, runner in runners.items():
            got = flat(getattr(runner, method)(*given))
            fault = difference(got, want, tolerance, f"{name}, call {number}")
            assert fault is None, fault
    return path.read_text()
