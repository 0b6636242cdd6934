"""Programs whose calls must mean the same after callees are optimized and inlined."""

import torch
from torch import Tensor, nn

from tests.conformance.building import Case, forwards_of, script


class Leaf(nn.Module):
    def __init__(self):
        super().__init__()
        self.offset = nn.Parameter(torch.randn(3))

    def forward(self, x: Tensor) -> Tensor:
        return torch.tanh(x + self.offset)


class Branch(nn.Module):
    def __init__(self, depth: int):
        super().__init__()
        self.left = Branch(depth - 1) if depth else Leaf()
        self.right = Branch(depth - 1) if depth else Leaf()

    def forward(self, x: Tensor) -> Tensor:
        return self.left(x) * 0.75 - self.right(x.flip(0)) * 0.5


def case_deep_tree_of_modules() -> Case:
    """Each of the 64 leaves of a tree of like modules uses its own parameter."""
    torch.manual_seed(0)
    return script(Branch(5)), forwards_of((3,), (2, 3))


def _step(x: Tensor, n: int) -> tuple[Tensor, int]:
    if n % 3 == 0:
        return x + 1, n + 1
    return x.roll(1) - 0.5, n + 1


def _step4(x: Tensor, n: int) -> tuple[Tensor, int]:
    x, n = _step(x, n)
    x, n = _step(x, n)
    x, n = _step(x, n)
    return _step(x, n)


def _step16(x: Tensor, n: int) -> tuple[Tensor, int]:
    x, n = _step4(x, n)
    x, n = _step4(x, n)
    x, n = _step4(x, n)
    return _step4(x, n)


class Steps(nn.Module):
    def forward(self, x: Tensor, n: int) -> tuple[Tensor, int]:
        x, _ = _step16(x, 0)
        x, n = _step16(x, n)
        return _step16(x, n)


def case_callee_shared_by_constant_and_dynamic_sites() -> Case:
    """A callee specialized for a constant at one site stays general at the others."""
    torch.manual_seed(0)
    return script(Steps()), [("forward", (torch.randn(5), n)) for n in (0, 1, 5)]


def _locate(grid: Tensor, limit: float) -> tuple[int, int]:
    for row in range(grid.size(0)):
        for column in range(grid.size(1)):
            if float(grid[row, column]) > limit:
                return row, column
            grid[row, column] = -1.0
    return -1, -1


class Locator(nn.Module):
    def forward(self, grid: Tensor, limit: float) -> list[tuple[int, int]]:
        return [_locate(grid, limit), _locate(grid, limit + 2)]


def case_early_return_from_nested_loops() -> Case:
    """A return inside two loops leaves the callee only and skips its later writes."""
    limits = (-1.0, 1.5, 3.5, 9.0)
    grids = [(torch.arange(6.0).reshape(2, 3), limit) for limit in limits]
    return script(Locator()), [("forward", args) for args in grids]


def _extend(x: Tensor, log: list[int], count: int) -> Tensor:
    log.append(count)
    count += 10
    x.add_(count)
    x = x * 2
    x.neg_()
    return x


class Arguments(nn.Module):
    def forward(self, x: Tensor, log: list[int]) -> tuple[Tensor, int, int]:
        count = len(log)
        _extend(x, log, count)
        return _extend(x, log, count), count, len(log)


def case_callee_mutates_and_rebinds_arguments() -> Case:
    """A callee's writes reach the calling method, even if unused; its rebindings do not."""
    torch.manual_seed(0)
    return script(Arguments()), [("forward", (torch.randn(3), log)) for log in ([1], [4, 5])]


def _bump_and_read(target: Tensor, source: Tensor) -> Tensor:
    before = source * 2
    target.add_(1.0)
    return source * 2 - before


class Overlap(nn.Module):
    def forward(self, x: Tensor) -> list[Tensor]:
        return [_bump_and_read(x, x.clone()), _bump_and_read(x, x), _bump_and_read(x[:2], x[1:])]


def case_callee_arguments_alias() -> Case:
    """A callee optimized alone still allows for arguments that alias each other."""
    torch.manual_seed(0)
    return script(Overlap()), forwards_of((4,), (3, 2))


def _affine(x: Tensor, scale: float = 2.0, shift: Tensor | None = None) -> Tensor:
    if shift is None:
        return x * scale
    return x * scale + shift


class Defaults(nn.Module):
    def forward(self, x: Tensor, scale: float = -3.0, axis: int | None = None) -> Tensor:
        y = _affine(x) + _affine(shift=x, x=x.abs()) + _affine(x, scale)
        if axis is None:
            return y
        return y.sum(axis)


def case_default_and_keyword_arguments() -> Case:
    """Defaults fill in omitted arguments, both at inner calls and at the entry."""
    torch.manual_seed(0)
    extras = ((), (0.5,), (0.5, 0))
    return script(Defaults()), [("forward", (torch.randn(2, 3), *e)) for e in extras]


class RowMeans(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        rows = x.reshape(x.size(0), -1)
        return rows.sum(1) / rows.size(1) + torch.arange(x.size(0))


def case_traced_module_with_other_shapes() -> Case:
    """Sizes read in a traced graph come from the input, not from the example."""
    torch.manual_seed(0)
    module = torch.jit.trace(RowMeans().eval(), torch.randn(2, 3))
    return module, forwards_of((2, 3), (5, 4), (1, 7), (3, 2, 2))


@torch.jit.script
def _weigh_by_shape(x: Tensor) -> Tensor:
    if x.dim() == 2:
        return x * x.size(-1)
    return x - x.dim() * 100 - x.numel()


class TracedCaller(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return _weigh_by_shape(x.abs()) + 1


def case_script_callee_in_trace_with_other_ranks() -> Case:
    """A scripted callee inside a trace sees the real rank, not the traced one."""
    torch.manual_seed(0)
    module = torch.jit.trace(TracedCaller().eval(), torch.randn(2, 3))
    return module, forwards_of((2, 3), (2, 5), (4,), (2, 1, 3), ())


class Gate(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(3, 2)

    def forward(self, x: Tensor) -> Tensor:
        return self.linear(x).sigmoid()


class ScriptedCaller(nn.Module):
    def __init__(self):
        super().__init__()
        self.gate = torch.jit.trace(Gate().eval(), torch.randn(4, 3))

    def forward(self, x: Tensor) -> tuple[Tensor, int, list[int]]:
        y = self.gate(x)
        return y, y.dim(), y.size()


def case_traced_callee_in_script_with_other_ranks() -> Case:
    """The shape of a traced callee's result is not taken from its example."""
    torch.manual_seed(0)
    return script(ScriptedCaller()), forwards_of((4, 3), (3,), (2, 5, 3))


class Reshaper(nn.Module):
    def forward(self, x: Tensor) -> tuple[list[int], list[int], int]:
        y = x + 1
        before = y.size()
        y.unsqueeze_(0)
        y.transpose_(0, -1)
        return before, y.size(), y.dim()


def case_rank_changes_in_place() -> Case:
    """Size and rank are read anew after an in-place change of shape."""
    torch.manual_seed(0)
    return script(Reshaper()), forwards_of((2, 3), (4,), ())


def _require_small(x: Tensor) -> Tensor:
    assert x.dim() == 1, "expected a vector"
    if bool(x.max() > 5):
        raise ValueError("too large")
    return x * 2


class Audited(nn.Module):
    def __init__(self):
        super().__init__()
        self.started = 0
        self.finished = 0

    def forward(self, x: Tensor) -> tuple[int, int]:
        self.started += 1
        x.add_(1.0)
        _require_small(x)
        self.finished += 1
        return self.started, self.finished


def case_exception_keeps_earlier_effects() -> Case:
    """A callee with an unused result still raises, after the writes before it."""
    inputs = (torch.ones(2), torch.full((2,), 7.0), torch.ones(2, 2), torch.zeros(2))
    return script(Audited()), [("forward", (x,)) for x in inputs]
