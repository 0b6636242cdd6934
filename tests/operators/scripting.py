"""TorchScript functions from source text, for tests that list many short programs."""

import cmath
import math
import typing

import torch

NAMES = {**vars(typing), "cmath": cmath, "math": math, "torch": torch, "Tensor": torch.Tensor}


def script_function(source):
    """The function `f` that the source defines."""
    unit = torch.jit.CompilationUnit()
    unit.define(source, NAMES.get)
    return unit.f
