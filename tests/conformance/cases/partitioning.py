"""Programs that mix tensor arithmetic with containers, mutation and control flow."""

import torch
from torch import Tensor, nn

from tests.conformance.building import Calls, Case, forwards_of, script


def _both_ways(*shape: int) -> Calls:
    return [("forward", (torch.randn(shape), flag)) for flag in (True, False, True)]


class AppendChain(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        parts = [x.sin()]
        parts.append(x * 2)
        parts.append(parts[0] + parts[1])
        parts.insert(0, x.abs())
        return torch.cat(parts).tanh()


def case_append_chain_before_cat() -> Case:
    """A cat sees every element added to its list after the list was built."""
    torch.manual_seed(0)
    return script(AppendChain()), forwards_of((2,), (3, 2))


class Interleaved(nn.Module):
    def __init__(self):
        super().__init__()
        self.mix = nn.Linear(3, 3)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        parts = [x]
        parts.append(self.mix(x).relu())
        early = torch.cat(parts)
        parts.append(self.mix(early) * 0.5)
        middle = torch.cat(parts)
        parts[0] = middle.mean(0, keepdim=True)
        return early, middle, torch.cat(parts)


def case_appends_interleaved_with_tensor_ops() -> Case:
    """Each cat of one list sees the list as it is at that point."""
    torch.manual_seed(0)
    return script(Interleaved()), forwards_of((1, 3), (2, 3))


class OptionalPart(nn.Module):
    def forward(self, x: Tensor, extra: bool) -> Tensor:
        parts = [x + 1]
        square = x * x
        if extra:
            parts.append(square)
        return torch.stack(parts).sum(0) * len(parts)


def case_append_in_if_without_else() -> Case:
    """A branch with no results and no else still appends to the outer list."""
    torch.manual_seed(0)
    return script(OptionalPart()), _both_ways(3)


class Sorter(nn.Module):
    def forward(self, x: Tensor) -> tuple[Tensor, int]:
        rising = [x[0] * 0]
        falling = [x[0] * 0 + 1]
        for row in x:
            bucket = rising if bool(row[-1] > row[0]) else falling
            bucket.append(row.cumsum(0) + bucket[-1])
        return torch.stack(rising + falling), len(rising)


def case_list_chosen_and_mutated_in_loop() -> Case:
    """An append through a list chosen by data reaches the list that was chosen."""
    torch.manual_seed(0)
    return script(Sorter()), forwards_of((5, 3), (1, 2), (4, 2))


class WriteAfterAppend(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        y = x * 3
        parts = [y, y.clone(), y]
        y.relu_()
        parts[2].add_(1.0)
        return torch.stack(parts) - y


def case_tensor_written_after_entering_list() -> Case:
    """A list holds tensors by reference, so later writes show in the stack."""
    torch.manual_seed(0)
    return script(WriteAfterAppend()), forwards_of((6,), (2, 3))


class ShapeInBranch(nn.Module):
    def forward(self, x: Tensor, fold: bool) -> tuple[Tensor, str]:
        y = x.exp()
        shape = [y.size(1), y.size(0)]
        scale = 1.0 / y.numel()
        y = y + y.sum(0)
        if fold:
            y = y.reshape(shape) * scale
            note = "folded to " + str(shape[0])
        else:
            shape.append(1)
            note = "kept"
        return y.sqrt() + len(shape), note


def case_non_tensor_values_cross_blocks() -> Case:
    """Lists, floats and strings made in one block are usable in and after another."""
    torch.manual_seed(0)
    return script(ShapeInBranch()), _both_ways(2, 3)


class ScalarBridge(nn.Module):
    def forward(self, x: Tensor) -> tuple[Tensor, int, float]:
        width = int(x.abs().argmax()) + 1
        head = x[:width].exp()
        mean = float(head.mean())
        return (head / mean).repeat(width), width, mean


def case_scalars_read_from_tensors_drive_shapes() -> Case:
    """Scalars read out of one tensor computation size and scale the next."""
    rows = ([3.0, 1.0, -2.0], [0.5, -1.0, 2.0], [0.0, -4.0, 1.0])
    return script(ScalarBridge()), [("forward", (torch.tensor(r),)) for r in rows]


class WriteInBranch(nn.Module):
    def forward(self, x: Tensor, clip: bool) -> Tensor:
        y = x * 4
        before = y + 1
        if clip:
            y.clamp_(-1.0, 1.0)
        else:
            x.zero_()
        return torch.stack([before, y + 1, x * 4])


def case_in_place_op_in_if() -> Case:
    """A write inside a branch is seen after the branch and not before it."""
    torch.manual_seed(0)
    return script(WriteInBranch()), _both_ways(4)


class MaybeAlias(nn.Module):
    def forward(self, x: Tensor, share: bool) -> Tensor:
        y = x.cos()
        z = y if share else y * 2
        z.add_(5.0)
        return y * z


def case_branch_result_may_alias() -> Case:
    """A write to a branch's result reaches its source only when they are one tensor."""
    torch.manual_seed(0)
    return script(MaybeAlias()), _both_ways(3)


class Rotation(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        front = torch.zeros(2)
        back = torch.zeros(2)
        trail: list[Tensor] = []
        for row in x:
            front, back = back, front
            front.add_(row)
            trail.append(front.clone())
        return torch.stack(trail)


def case_buffers_swapped_in_loop() -> Case:
    """Two equal buffers that swap names on each iteration stay two buffers."""
    torch.manual_seed(0)
    return script(Rotation()), forwards_of((5, 2), (2, 2), (4, 2))


class Features(nn.Module):
    def forward(self, inputs: dict[str, Tensor]) -> dict[str, Tensor]:
        table = {"scaled": inputs["signal"] * 2}
        scaled = table["scaled"]
        scaled[scaled < inputs["floor"]] = 0.0
        table["energy"] = table["scaled"].square().sum()
        table["scaled"] = scaled + table["energy"]
        inputs["floor"] = inputs["floor"] + 1
        return table


def case_dict_written_between_tensor_ops() -> Case:
    """Dict stores are ordered with the tensor work; a dict argument is copied on entry."""
    torch.manual_seed(0)
    inputs = [{"signal": torch.randn(n), "floor": torch.tensor(0.25)} for n in (4, 6)]
    return script(Features()), [("forward", (d,)) for d in inputs]


class Survivors(nn.Module):
    def __init__(self):
        super().__init__()
        self.head = nn.Linear(2, 3)

    def forward(self, x: Tensor, limit: float) -> tuple[Tensor, Tensor]:
        keep = x[:, 0] > limit
        return self.head(x[keep]).softmax(1), keep.nonzero() * 2


def case_data_dependent_shapes() -> Case:
    """Work after a mask follows the number of rows kept, including none."""
    torch.manual_seed(0)
    calls = [("forward", (torch.randn(6, 2), limit)) for limit in (0.0, 99.0, -99.0)]
    return script(Survivors()), calls


class Patch(nn.Module):
    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        y = x + 0.5
        flat = y.view(-1)
        y[:, 1::2] = y[:, 1::2].exp()
        flat[0] = 9.0
        y.t()[-1].neg_()
        return y * 2, flat.cumsum(0)


def case_view_then_in_place() -> Case:
    """Writes through a base and through its views are seen by all of them."""
    torch.manual_seed(0)
    return script(Patch()), forwards_of((2, 4), (3, 3))


class ViewOrCopy(nn.Module):
    def forward(self, x: Tensor, transpose: bool) -> Tensor:
        y = x * 2
        source = y.t() if transpose else y
        source.reshape(-1).add_(10.0)
        source.contiguous().mul_(3.0)
        return y


def case_reshape_aliases_only_when_contiguous() -> Case:
    """Reshape and contiguous alias a contiguous source and copy a transposed one."""
    torch.manual_seed(0)
    return script(ViewOrCopy()), _both_ways(2, 3)


class TwoInputs(nn.Module):
    def forward(self, a: Tensor, b: Tensor) -> Tensor:
        before = b + 1
        a.mul_(2.0)
        return before * (b + 1)


def case_arguments_alias_each_other() -> Case:
    """A write to one argument is seen through another that is the same tensor."""
    torch.manual_seed(0)
    both = torch.randn(3)
    pairs = [(torch.randn(3), torch.randn(3)), (both, both)]
    return script(TwoInputs()), [("forward", pair) for pair in pairs]
