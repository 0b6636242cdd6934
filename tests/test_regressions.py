"""Programs that were once miscompiled, each compared with unfrozen TorchScript."""

import io
import textwrap

import numpy as np
import pytest
import torch

import verglas
from tests.fuzz.running import archive_from
from tests.support import assert_same, observe

MODULE = """\
from typing import Dict, List, Optional, Tuple
import torch
from torch import Tensor

class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.count, self.v, self.items = 0, torch.ones(4), [torch.ones(4)]

    @torch.jit.export
    def peek(self):
        return self.count, self.v.clone(), len(self.items)

    def forward(self, {signature}):
{body}

model = Model()
"""


def archive_with(signature, body):
    indented = textwrap.indent(textwrap.dedent(body), " " * 8)
    return archive_from(MODULE.format(signature=signature, body=indented))


def check(signature, body, *calls, fallback_ops=()):
    """Calls `forward` with each tuple of arguments, and looks at the state after each."""
    archive = archive_with(signature, body)
    calls = [step for call in calls for step in (("forward", call), ("peek", ()))]
    wanted = observe(torch.jit.load(io.BytesIO(archive)), calls)
    model = verglas.load(io.BytesIO(archive))
    for backend in ("numpy", "native", "tensors-only"):
        compiled = verglas.compile(model, backend, fallback_ops=fallback_ops, min_block_size=0)
        assert_same(observe(compiled, calls), wanted)
    assert_same(observe(model, calls), wanted)


def grid(rows, columns=4):
    return torch.arange(float(rows * columns)).reshape(rows, columns)


def test_a_write_reaches_a_tensor_that_was_put_in_an_argument():
    body = """
        new = x + 1
        items.append(new)
        new.add_(x.sum())
        return torch.cat(items)
    """
    check("x, items: List[Tensor]", body, (grid(2), [grid(1)]), fallback_ops=["aten::sum"])


def test_state_is_set_before_scalar_arithmetic_raises():
    check("n: int", "self.count += 1\nreturn 12 // n", (3,), (0,), (4,))


@pytest.mark.parametrize(
    "failing", ["x[index]", "x.index_fill(0, index, 1.0)", "torch.remainder(index, index - 9)"]
)
def test_an_operator_raises_although_its_result_is_overwritten(failing):
    body = f"self.v = {failing}\nself.count += 1\nself.v = x[0] + 1"
    check("x, index", body, (grid(2), torch.tensor([1])), (grid(2), torch.tensor([9])))


def test_a_write_shows_in_every_window_that_overlaps():
    body = """
        windows = x.flatten().unfold(0, 4, 2)
        windows[0].add_(1)
        return windows * 2
    """
    check("x", body, (grid(2),), fallback_ops=["aten::unfold"])


@pytest.mark.parametrize(
    "view", ["x.t().reshape(4, -1)", "x.t().reshape(x.size())", "x.unfold(1, 2, 2).contiguous()"]
)
def test_whether_a_reshape_copies_may_depend_on_symbolic_sizes(view):
    shapes = [(2, 2), (4, 3), (4, 4), (4, 5), (6, 4), (6, 6), (4, 6), (8, 4), (8, 7), (4, 4)]
    check("x", f"{view}.add_(1)\nreturn x * 2", *((grid(*shape),) for shape in shapes))


def test_identity_of_arguments_is_not_taken_from_the_first_call():
    x = grid(2)
    check("x, y", "return x + 1 if x is y else x - 1", (x, grid(2)), (x, x), (x, grid(2)))


def test_folding_and_merging_keep_identity():
    body = """
        first, second = x + 1, x + 1
        items, same = self.items, x.contiguous()
        return items is self.items, first is second, same is x, x.detach() is x
    """
    check("x", body, (grid(2),))


def test_text_of_a_list_of_run_time_numbers():
    check("x, n: int", "return x + 1, str([n, x.size(0)])", *((grid(n), n) for n in range(2, 8)))


@pytest.mark.parametrize("sum_", ["x.t() + torch.ones(2, 1, 1)", "x.t().expand(2, 4, 3) + 1"])
def test_a_broadcast_input_decides_the_layout(sum_):
    check("x", f"y = {sum_}\ny.reshape(-1).add_(1)\nreturn y.transpose(1, 2).view(-1)", (grid(3),))


@pytest.mark.parametrize("fallback_ops", [(), ["aten::add_"]])
@pytest.mark.parametrize(
    "read",
    ["y.item()", "int(y)", "float(y)", "bool(y)", "torch.jit.annotate(float, y.tolist())"],
)
def test_a_number_is_read_again_after_a_write(read, fallback_ops):
    body = f"""
        y = x.sum() * 0
        before = {read}
        y.add_(1)
        return before, {read}
    """
    check("x", body, (grid(2),), fallback_ops=fallback_ops)


def test_arithmetic_on_symbolic_sizes_wraps():
    body = """
        digest = 1
        for _ in range(30):
            digest = digest * 31 + x.size(0)
        return x + 1, digest % 1000
    """
    check("x", body, *((grid(n),) for n in range(2, 6)))


@pytest.mark.parametrize(
    ("type_", "filled", "numbers"),
    [
        ("int", "x.byte().fill_(n)", [2, 3, 4, 258, -1]),
        ("float", "x.half().masked_fill(x > 1, n)", [2.0, 3.0, 4.0, 1e9, -float("inf")]),
    ],
)
def test_a_run_time_number_must_fit_what_it_fills(type_, filled, numbers):
    check(f"x, n: {type_}", f"self.v = {filled}", *((grid(2), n) for n in numbers))


def test_results_share_memory_although_the_backend_copies():
    model = verglas.load(io.BytesIO(archive_with("x", "y = x + 1\nreturn y, y[0]")))
    compiled = verglas.compile(model, "tensors-only", min_block_size=0)
    assert np.shares_memory(*compiled(grid(2)))
