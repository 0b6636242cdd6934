"""Where sizes change torch's strides, what outlives a segment must share memory as torch's does,
and have its order wherever later code can tell."""

import io
from itertools import combinations, product
from random import Random

import numpy as np
import pytest

import verglas
from tests.fuzz.running import Reference, archive_from
from tests.lowering.test_unsure_layouts import IMAGE, STEPS

MODULE = """\
import torch
import torch.nn.functional as F

class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.h = torch.zeros(1, 1, 1, 1)

    def forward(self, x):
        y = x * 1
        {}

    @torch.jit.export
    def later(self, y):
        {}

model = Model()
"""
USUAL = [(2, 3, 4, 5), (3, 4, 5, 2)]
SQUARE = "y = y.transpose(2, 3).reshape(y.size())"
KEEP, WRITE = "self.h = y; return [y * 1]", "y.reshape(-1).add_(1); return [y * 1]"


def observed(model, shape):
    """The first result is passed back."""
    held = [np.arange(np.prod(shape), dtype=np.float32).reshape(shape) % 3]
    try:
        held += model["forward"](held[0])
        held += model["later"](held[1])
    except verglas.ProgramError:
        held.append(np.array(np.inf))
    return [x.tolist() for x in held], [np.shares_memory(*x) for x in combinations(held, 2)]


def check(first, later, shapes, backend="numpy"):
    archive = archive_from(MODULE.format(*("\n        ".join(x) for x in (first, later))))
    oracle, model = Reference(archive), verglas.load(io.BytesIO(archive))
    model = verglas.compile(model, backend, min_block_size=1, fallback_ops=["aten::neg_"])
    for shape in (*USUAL, *shapes):
        assert observed(model, shape) == observed(oracle, shape), shape
    return model.explain()


SQUARES = [(2, 2, 3, 3), (2, 2, 1, 3), (2, 2, 2, 4)]
FOUND = {
    "two results": ([SQUARE, "return [y, y.flatten(1)]"], ["return [y]"], SQUARES),
    "a feature map and its rows": (
        [IMAGE, "return [y, y.flatten(2), y.flatten(1)]"],
        ["return [y]"],
        [(2, 1, 1, 1), (1, 2, 2, 2)],
    ),
    "a write to the state": ([SQUARE, KEEP], ["y = self.h", WRITE], SQUARES),
    "the state as a result": ([SQUARE, KEEP], ["return [self.h.contiguous()]"], SQUARES),
    "a view of the state": ([SQUARE, KEEP], ["return [self.h.view(-1) * 1]"], SQUARES),
    "a write to a result that comes back": ([SQUARE, "return [y]"], [WRITE], SQUARES),
    "results made of one that comes back": (
        [SQUARE, "return [y]"],
        ["y = y + 1", "return [y, y.contiguous()]"],
        SQUARES,
    ),
    "the items of a list": (
        [SQUARE, "return [y + i for i in range(x.size(0))]"],
        [WRITE],
        SQUARES[:1],
    ),
    "another segment": ([SQUARE, "y.neg_()", WRITE], ["return [y]"], SQUARES),
    "an odd width": (
        ["y = F.max_pool2d(y.permute(0, 3, 1, 2)[:, :, :, ::2], 2, 1, 1)", KEEP],
        ["y = self.h", WRITE],
        [(2, 2, 4, 2), (2, 2, 3, 2)],
    ),
    "state whose single axes have gaps": (
        ["y = y.contiguous(memory_format=torch.channels_last)[:, :, :, ::2]", KEEP],
        ["y = torch.conv2d(self.h + 1, torch.ones(2, y.size(1), 2, 2), None, 1, 1)", WRITE],
        [(2, 2, 2, 2), (2, 1, 2, 2), (3, 1, 2, 3), (3, 2, 1, 2), (1, 2, 1, 2)],
    ),
    "single axes with the stride of one that is gone": (
        [
            "y = y.permute(0, 3, 1, 2).flatten(0, 1).unsqueeze(0).transpose(2, 3)",
            "y = F.interpolate(y, scale_factor=2.0)",
            KEEP,
        ],
        ["y = self.h", WRITE],
        [(3, 1, 1, 3)],
    ),
    "row-major state whose single axis has another stride": (
        ["y = y.flatten(0, 1).flatten(1)[None, :, None].transpose(1, 2)", KEEP],
        ["y = self.h", IMAGE, WRITE],
        [(2, 2, 2, 2), (1, 2, 3, 1)],
    ),
    "a write to a size of 1 that is expanded": (
        ["y[:, :1].expand_as(y).add_(1)", "return [y]"],
        ["return [y]"],
        [(2, 1, 2, 2), (3, 1, 3, 3), (2, 0, 2, 2), (2, 2, 2, 2)],
    ),
}
NATIVE = ["two results", "a write to the state", "state whose single axes have gaps"]


@pytest.mark.parametrize(
    ("name", "backend"), [*((x, "numpy") for x in FOUND), *((x, "native") for x in NATIVE)]
)
def test_later_code_that_can_tell(name, backend):
    check(*FOUND[name], backend)


@pytest.mark.parametrize("seed", range(10))
def test_generated_programs(seed):
    random = Random(seed)
    end, start = random.choice([(KEEP, "y = self.h"), ("return [y]", "pass")])
    probe = random.choice([WRITE, "return [y, y.contiguous()]", "return [y, y.flatten(1)]"])
    shapes = [tuple(random.choices([1, 1, 2, 3], k=4)) for _ in range(8)]
    check([*random.choices(STEPS, k=3), end], [start, probe], shapes)


def compilations_of_forward(explanation):
    return sum(x.compilations for x in explanation.segments if x.method == "forward")


@pytest.mark.parametrize(
    "later",
    [
        "return [self.h + 1]",
        "return [(self.h + 1).flatten(1).relu_()]",
        "return [F.linear(self.h, torch.ones(2, y.size(3))).view(-1)]",
    ],
)
def test_state_whose_order_nothing_can_tell_is_compiled_once_for_all_sizes(later):
    shapes = [(1, 1, 1, 1), (1, 2, 2, 2), (2, 1, 2, 1), (2, 2, 1, 3), (1, 1, 3, 3)]
    first = [IMAGE, "y = F.max_pool2d(y[:, :1], 2, 1, 1)", KEEP]
    assert compilations_of_forward(check(first, [later], shapes)) == 2


@pytest.mark.parametrize(
    "later",
    [
        ["y = (y + 1).relu_()", "return [y.flatten(1) * 2, y]"],
        ["y = y + 1 if y.size(0) > 1 else y + 2", "return [y.contiguous()]"],
    ],
    ids=["a write before the reshape", "a temporary from a branch"],
)
def test_nor_can_these_tell(later):
    shapes = [(1, 1, 1, 1), (1, 2, 2, 2), (2, 1, 2, 1), (2, 2, 1, 3), (1, 1, 3, 3)]
    first = [IMAGE, "return [F.max_pool2d(y[:, :1], 2, 1, 1)]"]
    assert compilations_of_forward(check(first, later, shapes)) == 2


@pytest.mark.parametrize(
    "later",
    [
        ["z = y.contiguous()", "y.add_(1)", "return [z * 1]"],
        ["y = y + 1", "z = y.contiguous()", "y.relu_().add_(1)", "return [z * 1]"],
        ["y = y + 1", "z = y if y.size(0) > 1 else y + 2", "z.contiguous().add_(1)", "return [y]"],
    ],
    ids=["a write to the argument", "a later write", "no temporary"],
)
def test_but_these_can(later):
    check([SQUARE, "return [y]"], later, SQUARES)


def test_results_that_may_share_memory_leave_no_size_without_code_after_compiling_at_once():
    rows = "return [y, y.permute(0, 2, 3, 1).reshape(y.size(0), -1, y.size(1))]"
    archive = archive_from(MODULE.format(f"{IMAGE}; {rows}", "return [y]"))
    oracle, example = Reference(archive), np.ones((2, 3, 4, 5), np.float32)
    model = verglas.compile(
        verglas.load(io.BytesIO(archive)),
        "numpy",
        inputs={"forward": (example,)},
        dynamic={"forward": {"x": [0, 1, 2]}},
        require_full_compilation=True,
    )
    for shape in product([1, 2], [1, 3], [1, 3], [5]):
        x = np.arange(np.prod(shape), dtype=np.float32).reshape(shape)
        np.testing.assert_equal(model(x), oracle["forward"](x))


def test_a_part_in_another_order_needs_no_version_for_each_shape():
    first = ["y = F.max_pool2d(y.permute(0, 3, 1, 2)[:, :, 1:], 2, 1, 1)", KEEP]
    shapes = [(n, n + 1, n + 2, n + 3) for n in range(2, 7)]
    assert compilations_of_forward(check(first, ["y = self.h", WRITE], shapes)) == 2


def test_nor_does_a_transposed_batch_of_one():
    first = ["y = y.sum(1).transpose(1, 2).unsqueeze(1) + 1", KEEP]
    shapes = [(1, 2, n, n + 1) for n in range(2, 8)]
    few, many = (check(first, ["y = self.h", WRITE], x) for x in (shapes[:2], shapes))
    assert compilations_of_forward(few) == compilations_of_forward(many)


def test_nor_does_numpys_new_batch_axis():
    archive = archive_from(MODULE.format(f"{IMAGE}; {WRITE}", "return [y]"))
    oracle, model = Reference(archive), verglas.compile(verglas.load(io.BytesIO(archive)), "numpy")
    for side in range(2, 7):
        x = np.ones((side, side + 1, 3), np.float32)[None]
        np.testing.assert_array_equal(model(x), oracle["forward"](x))
    assert model.explain().compilations == 2
