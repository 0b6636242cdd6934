"""Compares verglas with unfrozen TorchScript."""

import copy
import enum
import io

import ml_dtypes
import numpy as np
import torch

import verglas
from verglas.comparison import difference

FORCED_FALLBACK = ["aten::cat", "aten::mul", "aten::sum"]
STAGES = ("load", "text", "freeze", "numpy", "native", "split")


def plain(value, seen=None):
    """A deep copy with tensors as arrays. What was one object stays one object."""
    seen = {} if seen is None else seen
    if id(value) not in seen:
        match value:
            case torch.Tensor() if value.is_quantized:
                converted = plain(verglas.QuantizedTensor.copied_from(value))
            case verglas.QuantizedTensor():
                converted = value.from_stored(*plain(value.stored()[1:]))
            case torch.Tensor() if value.dtype == torch.bfloat16:
                converted = value.detach().float().numpy().astype(ml_dtypes.bfloat16)
            case torch.Tensor():
                converted = value.numpy(force=True).copy()
            case np.ndarray():
                converted = value.copy()
            case enum.Enum():
                converted = value.value
            case torch.device():
                converted = str(value)
            case dict():
                converted = {key: plain(item, seen) for key, item in value.items()}
            case list() | tuple():
                kind = list if isinstance(value, list) else tuple
                converted = kind(plain(item, seen) for item in value)
            case _ if type(value).__module__.startswith("tests."):  # of a script class
                converted = copy.copy(value)
                vars(converted).update(plain(dict(vars(value))))
            case _:
                return value
        seen[id(value)] = converted
    return seen[id(value)]


def assert_same(got, want, tolerance=1e-4):
    fault = difference(plain(got), plain(want), tolerance)
    assert fault is None, fault


def archive_of(module):
    """A module, scripted if need be, as the bytes of its archive."""
    stream = io.BytesIO()
    torch.jit.save(torch.jit.script(module), stream)
    return stream.getvalue()


def function_of(source):
    """The function `forward` in a piece of TorchScript."""
    unit = torch.jit.CompilationUnit()
    unit.define(source, {"torch": torch}.get)
    return unit.forward


def load(module):
    return verglas.load(io.BytesIO(archive_of(module)))


def at_stage(model, stage, folder=None):
    """A loaded model as one of `STAGES` runs it. The text stage needs a folder."""
    match stage:
        case "text":
            verglas.Module.save(model, folder / "model.mlir")
            return verglas.load(folder / "model.mlir")
        case "freeze":
            return verglas.freeze(model)
        case "numpy" | "native":
            return verglas.compile(model, backend=stage)
        case "split":
            return verglas.compile(model, fallback_ops=FORCED_FALLBACK, min_block_size=1)
    return model


def _comparable(value):
    if isinstance(value, list | tuple):
        return type(value)(map(_comparable, value))
    is_object = type(value).__module__.startswith("tests.")
    return _comparable([*vars(value).items()]) if is_object else value


def observe(model, calls):
    """For each `(method, arguments)`, the result or that it raised, and the arguments after."""
    ours = isinstance(model, verglas.Module)
    raises = verglas.ProgramError if ours else Exception
    observed = []
    for method, arguments in calls:
        arguments = plain(arguments) if ours else copy.deepcopy(arguments)
        try:
            with torch.no_grad(), torch.jit.optimized_execution(False):
                outcome = {"returned": plain(getattr(model, method)(*arguments))}
        except raises:
            outcome = {"raised": True}
        observed.append({**outcome, "arguments": _comparable(plain(arguments))})
    return observed


def assert_matches_torch(module, calls, stages=("load",), folder=None, tolerance=1e-4):
    archive = archive_of(module)
    want = observe(torch.jit.load(io.BytesIO(archive)), calls)
    for stage in stages:
        got = observe(at_stage(verglas.load(io.BytesIO(archive)), stage, folder), calls)
        fault = difference(got, want, tolerance, f"{stage}: calls")
        assert fault is None, fault
