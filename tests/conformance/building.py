"""What the cases share. A case gives a script module and a list of `(method, arguments)` calls."""

import torch

Calls = list[tuple[str, tuple]]
Case = tuple[torch.jit.ScriptModule, Calls]


def script(module):
    return torch.jit.script(module.eval())


def forwards_of(*shapes):
    return [("forward", (torch.randn(shape),)) for shape in shapes]


def forwards(*shape):
    return forwards_of(shape, shape, shape)
