"""`verglas.grad`, for hosts that differentiate a model from outside."""

import numpy as np
import pytest
import torch
from torch import Tensor, nn

import verglas
from tests.gradients.checking import rand
from tests.support import STAGES, assert_same, at_stage, load, plain
from verglas.operators.gradients import RULES
from verglas.operators.gradients.pointwise import PARTIALS
from verglas.operators.primitives import PRIMITIVES
from verglas.operators.primitives.pointwise import COMPARISONS, FUNCTIONS


class Energy(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.net = nn.Sequential(nn.Linear(3, 8), nn.GELU(), nn.Linear(8, 1))
        self.calls = 0

    def forward(self, places: Tensor, box: Tensor, scale: float = 2.0) -> Tensor:
        self.calls += 1
        with torch.no_grad():
            centre = places.mean(0)
        return self.net((places - centre) @ box) * scale

    @torch.jit.export
    def twice(self, data: dict[str, Tensor]) -> tuple[Tensor, int]:
        return self.forward(data["places"], data["box"], 1.0) * 2, self.calls

    @torch.jit.export
    def count(self, places: Tensor) -> int:
        return places.size(0)


def expected(places, box, scale):
    places, box = places.clone().requires_grad_(), box.clone().requires_grad_()
    with torch.enable_grad():
        energy = Energy()(places, box, scale)
        return energy, *torch.autograd.grad(energy.sum(), [places, box])


@pytest.mark.parametrize("stage", STAGES)
def test_gives_results_and_then_derivatives(stage, tmp_path):
    model = at_stage(verglas.grad(load(Energy()), "forward", wrt=["places", 1]), stage, tmp_path)
    for count in (4, 6, 5):
        places, box = rand(count, 3), rand(3, 3)
        assert_same(model(*plain((places, box))), expected(places, box, 2.0))
    data = plain({"places": places, "box": box})
    assert_same(model.twice(data), (expected(places, box, 2.0)[0], 4))


def test_differentiates_by_an_item_of_a_dict():
    original = load(Energy())
    places, box = rand(4, 3), rand(3, 3)
    energy, _, by_box = expected(places, box, 2.0)
    model = verglas.grad(original, "twice", wrt="data.box")
    assert_same(model.twice(plain({"places": places, "box": box})), (energy, 1, by_box))
    assert original.calls == 0


def product(a, b, unused):
    return a * a * b


def test_arguments_are_separate_variables():
    x = np.array([2.0, 3.0])
    model = verglas.grad(load(product), wrt=range(3))
    assert_same(model(x, x, x), (x**3, 2 * x * x, x * x, 0 * x))


def product_of_items(data: dict[str, Tensor]):
    return data["a"] * data["a"] * data["b"]


@pytest.mark.parametrize("stage", ["load", "native"])
def test_items_are_separate_variables(stage):
    x = np.array([2.0, 3.0])
    data = {"a": x, "b": x}
    model = at_stage(verglas.grad(load(product_of_items), wrt=["data.a", "data.b"]), stage)
    assert_same(model(data), (x**3, 2 * x * x, x * x))
    assert data["a"] is data["b"] is x


def test_exports(tmp_path):
    places, box = rand(4, 3), rand(3, 3)
    shapes = {"inputs": {"forward": plain((places, box))}, "dynamic": {"forward": {"places": [0]}}}
    verglas.export(verglas.grad(load(Energy())), tmp_path / "forces.mlir", **shapes)
    places = rand(7, 3)
    got = verglas.load(tmp_path / "forces.mlir").forward(*plain((places, box)))
    assert_same(tuple(got), expected(places, box, 2.0)[:2])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "froward"}, "forward"),
        ({"wrt": "place"}, "no argument 'place'"),
        ({"wrt": 3}, "no argument 3"),
        ({"wrt": "scale"}, "name a tensor argument"),
        ({"wrt": []}, "at least one"),
        ({"method": "twice", "wrt": "data"}, "data.key"),
        ({"method": "count"}, "is not a tensor"),
    ],
)
def test_names_what_is_wrong(options, message):
    with pytest.raises(verglas.UsageError, match=message):
        verglas.grad(load(Energy()), **options)


def test_refuses_a_frozen_module():
    with pytest.raises(verglas.UsageError, match="call `grad` first"):
        verglas.grad(verglas.freeze(load(Energy())))


def test_every_primitive_of_floats_has_a_rule():
    without = {kind.name for kind in PRIMITIVES if kind not in RULES}
    assert without == {"argsort", "detach", "iota", "twister"}
    inexact = {name for name, function in FUNCTIONS.items() if set(function.categories) & set("fc")}
    assert set(PARTIALS) == inexact - set(COMPARISONS)
