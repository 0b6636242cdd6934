"""Compares a function with torch on both built-in backends, with nothing interpreted."""

import io

import torch

import verglas
from tests.operators.scripting import script_function
from tests.support import archive_of, observe
from verglas.comparison import difference


def statements_of(body):
    """They are separated by semicolons, and the last is the result."""
    *statements, result = body.split("; ")
    lines = [*statements, f"return {result}"]
    return "".join(f"  {line}\n".replace(": ", ":\n    ") for line in lines)


def function_of(body, parameters="x"):
    return script_function(f"def f({parameters}):\n{statements_of(body)}")


def assert_compiles(module, calls, tolerance=1e-5, versions=None, fully=True):
    """`calls` are tuples of arguments. Gives the native module."""
    archive, calls = archive_of(module), [("forward", arguments) for arguments in calls]
    want = observe(torch.jit.load(io.BytesIO(archive)), calls)
    for backend in ("numpy", "native"):
        loaded = verglas.load(io.BytesIO(archive))
        model = verglas.compile(loaded, backend=backend, threads=1, require_full_compilation=fully)
        fault = difference(observe(model, calls), want, tolerance, f"{backend}: calls")
        assert fault is None, fault
        assert not fully or not any(segment.interpreted for segment in model.explain().segments)
        assert versions is None or len(model.kernels()) <= versions
    return model
