"""Runs a small program over many calls, in torch and compiled, and compares all that shows."""

import io
import textwrap

import torch
from xdsl.dialects.builtin import ModuleOp

import verglas
from tests.fuzz.running import archive_from
from tests.support import assert_same, plain
from verglas.dialects.literals import leaves
from verglas.dialects.verification import verify_program

MODULE = """\
import math
from typing import Dict, List, Optional, Tuple
import torch
from torch import Tensor

class Model(torch.nn.Module):
    log: List[int]
    history: List[Tensor]
    kept: Optional[Tensor]

    def __init__(self):
        super().__init__()
        self.count, self.level, self.flag, self.kept = 0, 0.5, False, None
        self.h, self.ring, self.cache = torch.ones(3), torch.zeros(16, 3), torch.zeros(0, 3)
        self.log, self.history = [], []
        self.w = torch.arange(9.0).view(3, 3).sin()

    @torch.jit.export
    def peek(self):
        numbers = self.count, self.level, self.flag, self.log
        return numbers, self.h, self.ring, self.cache, self.kept, self.history

    def forward(self, x: Tensor, n: int):
{body}

model = Model()
"""
LENGTHS = [4, 6, 3, 5, 1, 0, 2, 7, 1, 9, 0, 4, 33, 2]


def requests():
    generator = torch.Generator().manual_seed(0)
    numbers = [2, 3, 5, 1, 0, 4, -1, 2, 7, 0, 3, 20, 1, 2]
    for length, n in zip(LENGTHS, numbers, strict=True):
        yield torch.randn(length, 3, generator=generator), n


def observed(model, convert, raises):
    """Each result is then written to, which shows what it shares memory with."""
    seen, held = [], []
    for x, n in requests():
        x = convert(x)
        try:
            result = model(x, n)
        except raises:
            result = "raised"
        seen.append(plain([result, x, model.peek()]))
        for step, leaf in enumerate(leaves(result)):
            if hasattr(leaf, "shape") and "float" in str(leaf.dtype):
                leaf[...] = leaf + 0.25 * (step + 1)
        seen.append(plain([result, x, model.peek(), held]))
        held = [x for x in leaves(model.peek()) if hasattr(x, "shape")]
    return seen


def explained_like_torch(body, backend):
    """What `explain` says of `forward`, once all calls have matched."""
    archive = archive_from(MODULE.format(body=textwrap.indent(textwrap.dedent(body), " " * 8)))
    with torch.no_grad(), torch.jit.optimized_execution(False):
        want = observed(torch.jit.load(io.BytesIO(archive)), lambda x: x, Exception)
    assert sum(isinstance(seen[0], str) for seen in want) < len(want), "torch always raises"
    compiled = verglas.compile(verglas.load(io.BytesIO(archive)), backend=backend, min_block_size=1)
    assert_same(observed(compiled, lambda x: x.numpy(), verglas.ProgramError), want)
    for function in compiled.kernels():
        verify_program(ModuleOp([function.clone()]))
    return [step for step in compiled.explain().steps if step.method == "forward"]
