"""A frozen module's kept slots can be set from Python, to any value of their type."""

import io

import numpy as np
import pytest
import torch

import verglas
from tests.fuzz.running import archive_from
from tests.support import assert_same, at_stage, observe, plain

MODULE = """\
from typing import Dict, List, Optional, Tuple, Union
import torch
from torch import Tensor

class Part(torch.nn.Module):
    slot: {type}

    def __init__(self):
        super().__init__()
        self.slot = {empty}

class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.part, self.other = Part(), Part()

    @torch.jit.export
    def reset(self):
        {reset}

    def forward(self, x, flag: bool):
        part = {part}
        slot = part.slot
        {find}
        before = total.sum()
        total.add_(x)
        return total.sum() - before, x.sum()

model = Model()
"""
SLOTS = {
    "Optional[Tensor]": ("None", "assert slot is not None; total = slot", lambda x: x),
    "Union[int, Tensor]": ("1", "assert isinstance(slot, Tensor); total = slot", lambda x: x),
    "List[Tensor]": ("[]", "total = slot[0]", lambda x: [x]),
    "Optional[List[Tensor]]": ("None", "assert slot is not None; total = slot[0]", lambda x: [x]),
    "Dict[str, Tensor]": ("{}", "total = slot['a']", lambda x: {"a": x}),
    "Tuple[int, List[Tensor]]": ("(0, [])", "total = slot[1][0]", lambda x: (1, [x])),
}


@pytest.mark.parametrize("stage", ["freeze", "numpy", "split"])
@pytest.mark.parametrize("kept_as", ["set", "one of two", "preserved"])
@pytest.mark.parametrize("type_", SLOTS)
def test_a_slot_may_hold_what_the_model_never_puts_there(type_, kept_as, stage):
    empty, find, holding = SLOTS[type_]
    source = MODULE.format(
        type=type_,
        empty=empty,
        find=find,
        reset=f"empty: {type_} = {empty}; self.part.slot = empty" if kept_as == "set" else "pass",
        part="self.part if flag else self.other" if kept_as == "one of two" else "self.part",
    )
    archive = archive_from(source)
    reference, model = torch.jit.load(io.BytesIO(archive)), verglas.load(io.BytesIO(archive))
    if kept_as == "preserved":
        model = verglas.freeze(model, preserve=["part.slot"])
    model = at_stage(model, stage)
    reference.part.slot = holding(torch.zeros(3))
    model.part.slot = holding(np.zeros(3, np.float32))
    calls = [("forward", (torch.ones(3), True))] * 3
    assert_same(observe(model, calls), observe(reference, calls))
    assert_same(model.part.slot, plain(reference.part.slot))


def test_a_preserved_optional_object_can_be_set_to_none():
    source = """\
from typing import Optional
import torch

@torch.jit.script
class Gain:
    def __init__(self, by: float):
        self.by = by

class Model(torch.nn.Module):
    gain: Optional[Gain]

    def __init__(self):
        super().__init__()
        self.gain = Gain(2.0)

    def forward(self, x: float):
        gain = self.gain
        return x if gain is None else x * gain.by

model = Model()
"""
    model = verglas.freeze(verglas.load(io.BytesIO(archive_from(source))), preserve=["gain"])
    assert model(3.0) == 6.0
    model.gain = None
    assert model(3.0) == 3.0
