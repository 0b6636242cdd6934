"""Compares programs that take derivatives with torch, at every stage."""

import io

import torch

import verglas
from tests.support import archive_of, at_stage, observe
from verglas.comparison import difference


def rand(*shape, dtype=torch.float32):
    generator = torch.Generator().manual_seed(sum(shape))
    return torch.randn(shape, generator=generator, dtype=dtype)


def with_grad_mode(model):
    """`observe` turns grad mode off, and these programs start with torch's default."""

    class Enabled:
        def __getattr__(self, name):
            return torch.enable_grad()(getattr(model, name))

    return Enabled()


def interpreted_calls(model):
    segments = model._program.code.segments.values()
    return sum(segment.interpreted + bool(segment.partitioned) for segment in segments)


def check(module, arguments, stages, folder=None, compiles=True, raises=False, tolerance=1e-4):
    """Gives the model of the last stage. With `compiles`, no call may have needed the tape."""
    archive, calls = archive_of(module), [("forward", given) for given in arguments]
    want = observe(with_grad_mode(torch.jit.load(io.BytesIO(archive))), calls)
    assert all(("raised" in call) == raises for call in want)
    for stage in stages:
        model = at_stage(verglas.load(io.BytesIO(archive)), stage, folder)
        fault = difference(observe(model, calls), want, tolerance, f"{stage}: calls")
        assert fault is None, fault
        if stage in ("numpy", "native") and not raises:
            for kernel in model.kernels():
                kernel.verify()
            if compiles:
                assert model.kernels() and not interpreted_calls(model), [
                    x for x in str(model.explain()).split("\n") if "on the tape" not in x
                ]
    return model
