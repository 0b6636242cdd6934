"""Wraps a traced sample in a scripted model that differentiates it."""

import io
from itertools import count

import torch

_NUMBERS = count()


def weighted_sum(names):
    """Each element has a weight of its own, so that no two errors cancel."""
    weights = "torch.arange({0}.numel()).double().cos().type_as({0})"
    return " + ".join(f"({y}.flatten() * {weights.format(y)}).sum()" for y in names)


def source(inputs, outputs, order):
    names = [f"x{i}" for i in range(len(inputs))]
    leaves = [name for name, x in zip(names, inputs, strict=True) if x.dtype.kind == "f"]
    results = [f"y[{i}]" for i, y in enumerate(outputs) if y.dtype.kind == "f"]
    results += [
        f"torch.view_as_real(y[{i}].resolve_conj())"
        for i, y in enumerate(outputs)
        if y.dtype.kind == "c"
    ]
    lines = [f"def forward(self, {', '.join(names)}):", "torch.set_grad_enabled(True)"]
    lines += [f"{x} = {x}.detach().requires_grad_(True)" for x in leaves]
    lines += [f"y = self.inner({', '.join(f'{x}.clone()' for x in names)})"]  # it may write to them
    for step in range(order):
        operands = f"[{weighted_sum(results)}], [{', '.join(leaves)}]"
        lines += [f"g{step} = torch.autograd.grad({operands}, create_graph={step + 1 < order})"]
        results = [f"g{step}_{x}" for x in leaves]
        for i, name in enumerate(results):
            lines += [f"{name} = g{step}[{i}]", f"assert {name} is not None"]
        if step + 1 < order:  # so that a second derivative is zero, and not undefined
            results = [f"({g} * {x})" for g, x in zip(results, leaves, strict=True)]
    return "\n  ".join([*lines, f"return ({', '.join(results)},)\n"])


def archive(traced, inputs, outputs, order):
    holder = type(f"Differentiated{next(_NUMBERS)}", (torch.nn.Module,), {})()
    holder.inner = torch.jit.load(io.BytesIO(traced))
    module = torch.jit._recursive.create_script_module(holder.eval(), lambda _: (), False)
    module.define(source(inputs, outputs, order))
    stream = io.BytesIO()
    torch.jit.save(module, stream)
    return stream.getvalue()
