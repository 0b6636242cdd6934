"""Objects that callers pass: Python's own, and those that a model gave out."""

import copy
from types import SimpleNamespace
from typing import Any

import numpy as np
import pytest
import torch
from torch import Tensor, nn

import verglas
from tests.support import STAGES, at_stage, load

X = np.ones(2, np.float32)


@torch.jit.script
class Tally:
    def __init__(self, count: int, notes: list[int]) -> None:
        self.count = count
        self.notes = notes
        self.label = "unread"

    def step(self, x: Tensor) -> Tensor:
        self.count += 1
        self.notes.append(self.count)
        return x * self.count


@torch.jit.interface
class Stepper:
    def step(self, x: Tensor) -> Tensor:
        pass


@torch.jit.script
class Shift:
    def __init__(self, by: float) -> None:
        self.by = by

    def step(self, x: Tensor) -> Tensor:
        return x + self.by


class Counting(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.own, self.shift, self.log = Tally(10, [0]), Shift(0.5), [1]

    def forward(self, x: Tensor, tally: Tally) -> tuple[Tensor, int, int]:
        return tally.step(x), self.own.count, len(self.log)

    @torch.jit.export
    def start(self) -> Tally:
        return Tally(0, self.log)

    @torch.jit.export
    def through(self, x: Tensor, stepper: Stepper) -> Tensor:
        return stepper.step(self.shift.step(x))


@pytest.fixture(params=STAGES)
def model(request, tmp_path):
    return at_stage(load(Counting()), request.param, tmp_path)


def test_the_models_own_object_passes_by_reference(model):
    tally = model.start()
    assert [model(X, tally)[0][0] for _ in range(3)] == [1, 2, 3]
    assert tally.count == 3
    assert model(X, tally)[1:] == (10, 5)


def test_an_object_of_the_state_may_be_the_argument(model):
    assert [model(X, model.own)[1] for _ in range(2)] == [11, 12]
    assert model.through(X, model.own)[0] == 1.5 * 13


def test_any_other_object_is_copied_by_its_attributes(model):
    given = [SimpleNamespace(count=4, notes=[], label=""), load(Counting()).own]
    assert [model(X, tally=tally)[0][0] for tally in given * 2] == [5, 11, 5, 11]
    assert model(X, copy.deepcopy(model).start())[0][0] == 1


def test_an_interface_goes_by_the_name_of_the_class(model):
    assert model.through(X, Shift(2.0))[0] == 3.5
    assert model.through(X, Tally(1, []))[0] == 3
    with pytest.raises(verglas.ProgramError, match="it is a SimpleNamespace"):
        model.through(X, SimpleNamespace(by=1.0))


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (SimpleNamespace(count=1, label=""), "has no attribute 'notes'"),
        (SimpleNamespace(count="1", notes=[], label=""), "attribute 'count' is not of type int"),
        (None, "it is a NoneType"),
    ],
)
def test_wrong_object(given, message):
    with pytest.raises(verglas.ProgramError, match=message):
        load(Counting())(X, given)


def test_object_of_another_class():
    model = load(Counting())
    with pytest.raises(verglas.ProgramError, match=r"it is a .*Shift"):
        model(X, model.shift)


def test_compiling_ahead_leaves_the_example_alone(tmp_path):
    tally = Tally(1, [])
    inputs = {"forward": (X, tally)}
    assert verglas.compile(load(Counting()), inputs=inputs)(X, tally)[0][0] == 2
    with pytest.raises(verglas.UnsupportedError, match="object"):
        verglas.export(load(Counting()), tmp_path / "model.mlir", inputs)


class Remembering(nn.Module):
    seen: dict[Tensor, int]

    def __init__(self) -> None:
        super().__init__()
        self.seen = {}

    def forward(self, x: Tensor, more: dict[Tensor, int]) -> dict[Tensor, int]:
        self.seen[x] = self.seen.get(x, 0) + more.get(x, 1)
        return self.seen


@pytest.mark.parametrize("stage", ["load", "native"])
def test_tensor_keys_cross_the_boundary_as_pairs(stage):
    model, tensor = at_stage(load(Remembering()), stage), torch.ones(2)
    for x, more in [(tensor, {}), (X, [(X, 5)]), (tensor, {tensor: 2}), (X, []), (X.copy(), [])]:
        seen = model(x, more)
    assert [count for _, count in seen] == [3, 6, 1]
    assert seen[1][0] is X


def is_list(value: Any) -> bool:
    return isinstance(value, list)


class Vague(nn.Module):
    def forward(self, x: Tensor) -> bool:
        return is_list({x: 1})

    @torch.jit.export
    def is_keyed(self, value: Any) -> bool:
        return isinstance(value, dict[Tensor, int])


@pytest.mark.parametrize("method", ["forward", "is_keyed"])
def test_a_dict_with_tensor_keys_never_passes_for_a_list(method):
    with pytest.raises(verglas.UnsupportedError, match="tensor keys"):
        load(torch.jit.script(Vague()))[method](np.ones(2))
