"""Compares an exported module with TorchScript."""

import io

import numpy as np
import torch

import verglas
from benchmarks.workloads import WORKLOADS
from tests.export import upstream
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
    module,
    calls,
    path,
    *,
    warm_up=(),
    dynamic=None,
    iree=False,
    pipeline=None,
    tolerance=1e-4,
    state="globals",
):
    """Runs the export on numpy, in IREE, and in mlir-runner after a `pipeline` of mlir-opt.

    Each method's first call is its example. Returns the text.
    """
    archive = archive_of(module)
    reference, model = torch.jit.load(io.BytesIO(archive)), verglas.load(io.BytesIO(archive))
    for method, arguments in warm_up:
        getattr(reference, method)(*arguments)
        model[method](*plain(arguments))
    inputs = {name: plain(given) for name, given in reversed(calls)}
    verglas.export(model, path, inputs, dynamic, state)
    with torch.no_grad(), torch.jit.optimized_execution(False):
        wanted = [flat(getattr(reference, method)(*arguments)) for method, arguments in calls]
    calls = [(name, _passed(given, (dynamic or {}).get(name, {}))) for name, given in calls]

    def compare(runner, results):
        for number, (got, want) in enumerate(zip(results, wanted, strict=True)):
            fault = difference(got, want, tolerance, f"{runner}, call {number}")
            assert fault is None, fault

    def results_of(functions):
        functions = Threaded(functions) if "initial_state" in exported.signatures() else functions
        return (flat(getattr(functions, method)(*given)) for method, given in calls)

    exported = verglas.load(path)
    assert {op.dialect_name() for op in exported.to_ir().walk()} <= UPSTREAM
    compare("numpy", results_of(exported))
    if iree:
        compare("IREE", results_of(Iree(path)))
    if pipeline:
        compare("mlir-runner", upstream.results_of(path, calls, pipeline))
    return path.read_text()


def _passed(arguments, varying):
    return [
        leaf
        for position, argument in enumerate(arguments)
        for leaf in flat(argument)
        if isinstance(leaf, np.ndarray) or position in varying
    ]


def workload(name, count):
    """A benchmark model and its calls, with a reset half way if it has one."""
    module = WORKLOADS[name].build()
    calls = [("forward", WORKLOADS[name].inputs(seed)) for seed in range(count)]
    resets = [(method, ()) for method in ("reset", "reset_states") if hasattr(module, method)]
    return module, [*calls[: count // 2], *resets, *calls[count // 2 :]]
