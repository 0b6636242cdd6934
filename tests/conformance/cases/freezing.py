"""Programs whose results change if state is folded, shared or copied wrongly."""

import torch
from torch import Tensor, nn

from tests.conformance.building import Case, forwards, script


def _randomize(norm: nn.Module) -> nn.Module:
    for tensor in (norm.weight, norm.bias, norm.running_mean, norm.running_var):
        if tensor is not None:
            nn.init.uniform_(tensor, 0.5, 2.0)
    return norm


class Dial(nn.Module):
    def __init__(self, gain: float, shift: float):
        super().__init__()
        self.gain = gain
        self.shift = torch.full((3,), shift)

    def forward(self, x: Tensor) -> Tensor:
        return x * self.gain + self.shift


class TwoDials(nn.Module):
    def __init__(self):
        super().__init__()
        self.left = Dial(2.0, 1.0)
        self.right = Dial(-3.0, 5.0)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        self.left.gain = self.left.gain + 1.0
        self.right.shift.mul_(0.5)
        return self.left(x), self.right(x)


def case_twins_mutate_different_attributes() -> Case:
    """Two instances of one class each keep the attribute only they mutate."""
    torch.manual_seed(0)
    return script(TwoDials()), forwards(3)


class Shelf(nn.Module):
    def __init__(self):
        super().__init__()
        self.top = torch.randn(3)
        self.bottom = torch.randn(3)
        self.visits = 0


class TwoShelves(nn.Module):
    def __init__(self):
        super().__init__()
        self.near = Shelf()
        self.far = Shelf()

    def forward(self, x: Tensor) -> Tensor:
        self.far.visits += 2
        self.near.top += x
        return self.near.top + self.far.bottom * (self.far.visits - self.near.visits)


def case_twins_use_different_attributes() -> Case:
    """An attribute unused in one instance survives in the instance that uses it."""
    torch.manual_seed(0)
    return script(TwoShelves()), forwards(3)


class Odometer(nn.Module):
    def __init__(self):
        super().__init__()
        self.trips = 0
        self.register_buffer("distance", torch.zeros(3))

    def forward(self, x: Tensor) -> tuple[Tensor, int]:
        self.trips += 1
        self.distance.add_(x.abs())
        return self.distance.clone(), self.trips


class SharedOdometer(nn.Module):
    def __init__(self, odometer: nn.Module):
        super().__init__()
        self.front = odometer
        self.rear = odometer

    def forward(self, x: Tensor) -> tuple[tuple[Tensor, int], tuple[Tensor, int]]:
        return self.front(x), self.rear(x * 2)


def case_submodule_under_two_names() -> Case:
    """A submodule scripted once per name shares its buffer but not its counter."""
    torch.manual_seed(0)
    return script(SharedOdometer(Odometer())), forwards(3)


def case_scripted_submodule_under_two_names() -> Case:
    """One script module held under two names shares the state the archive shares."""
    torch.manual_seed(0)
    return script(SharedOdometer(script(Odometer()))), forwards(3)


class TiedVocabulary(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.Embedding(5, 3)
        self.project = nn.Linear(3, 5, bias=False)
        self.project.weight = self.embed.weight

    def forward(self, tokens: Tensor) -> Tensor:
        return self.project(self.embed(tokens))

    @torch.jit.export
    def erase(self, token: int) -> None:
        self.embed.weight[token].zero_()


def case_tied_weights_written_through_one_owner() -> Case:
    """A write to a tied weight is seen by both layers that hold it."""
    torch.manual_seed(0)
    return script(TiedVocabulary()), [
        ("forward", (torch.tensor([0, 2]),)),
        ("erase", (1,)),
        ("forward", (torch.tensor([0, 2]),)),
        ("forward", (torch.tensor([1, 4]),)),
    ]


class Windows(nn.Module):
    def __init__(self):
        super().__init__()
        tape = torch.arange(8.0)
        self.register_buffer("early", tape[1:5])
        self.register_buffer("late", tape[3:7])

    def forward(self, x: Tensor) -> Tensor:
        self.early.add_(x)
        return self.late * 2


def case_overlapping_views_of_one_storage() -> Case:
    """A write to one buffer shows in the part of another buffer that overlaps it."""
    torch.manual_seed(0)
    return script(Windows()), forwards(4)


class StridedConstants(nn.Module):
    def __init__(self):
        super().__init__()
        grid = torch.randn(4, 6)
        self.corner = grid[1:, 3:].t()
        self.sparse_row = grid[2, ::2]
        self.stretched = grid[3, 5].expand(3)

    def forward(self, x: Tensor) -> Tensor:
        return x @ self.corner + self.sparse_row * self.stretched


def case_read_only_strided_views() -> Case:
    """Constants cut from one storage keep their own offsets and strides."""
    torch.manual_seed(0)
    return script(StridedConstants()), forwards(2, 3)


class ListAlias(nn.Module):
    def __init__(self):
        super().__init__()
        self.level = torch.ones(3)
        self.tanks = [torch.zeros(3), self.level]

    def forward(self, x: Tensor) -> Tensor:
        for tank in self.tanks:
            tank.sub_(x)
        return self.level * 3


def case_tensor_aliased_through_list() -> Case:
    """A write to a list element is seen through the attribute holding that tensor."""
    torch.manual_seed(0)
    return script(ListAlias()), forwards(3)


class TupleAlias(nn.Module):
    def __init__(self):
        super().__init__()
        self.charge = torch.ones(3)
        self.cell = (4, self.charge)

    def forward(self, x: Tensor) -> Tensor:
        self.charge.mul_(x)
        volts, charge = self.cell
        return charge + volts


def case_tensor_aliased_through_tuple() -> Case:
    """A write to an attribute is seen through the tuple that holds the same tensor."""
    torch.manual_seed(0)
    return script(TupleAlias()), forwards(3)


class DictAlias(nn.Module):
    def __init__(self):
        super().__init__()
        self.board = torch.zeros(2, 3)
        self.lanes = {"slow": self.board[0], "fast": self.board[1]}

    def forward(self, x: Tensor, lane: str) -> Tensor:
        self.lanes[lane].add_(x)
        return self.board.sum(1)


def case_views_aliased_through_dict() -> Case:
    """A write to a view picked from a dict at run time reaches the base attribute."""
    torch.manual_seed(0)
    lanes = ("fast", "slow", "fast")
    return script(DictAlias()), [("forward", (torch.randn(3), k)) for k in lanes]


class Journal(nn.Module):
    def __init__(self):
        super().__init__()
        self.draft = [1]
        self.published = [7, 8]

    def forward(self, entry: int) -> list[int]:
        self.draft.append(entry)
        return self.published

    @torch.jit.export
    def link(self) -> None:
        self.published = self.draft


def case_lists_become_aliases_at_run_time() -> Case:
    """Two list attributes are one list after a method assigns one to the other."""
    return script(Journal()), [
        ("forward", (2,)),
        ("link", ()),
        ("forward", (3,)),
        ("forward", (4,)),
    ]


class Lender(nn.Module):
    def __init__(self):
        super().__init__()
        self.stock = torch.full((3,), 10.0)

    def forward(self) -> Tensor:
        return self.stock


class Borrower(nn.Module):
    def __init__(self):
        super().__init__()
        self.lender = Lender()

    def forward(self, x: Tensor) -> Tensor:
        before = self.lender() * 1.5
        self.lender().sub_(x)
        return before - self.lender() * 1.5

    @torch.jit.export
    def stock(self) -> Tensor:
        return self.lender()


def case_attribute_returned_to_caller() -> Case:
    """A caller that writes to a returned attribute changes the callee's state."""
    torch.manual_seed(0)
    return script(Borrower()), [("stock", ()), *forwards(3), ("stock", ())]


class Diagonal(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("matrix", torch.randn(3, 3))

    def forward(self, x: Tensor) -> Tensor:
        self.matrix.t()[1:].select(1, 0).mul_(-2.0)
        self.matrix.diagonal().add_(x)
        return self.matrix @ x


def case_in_place_through_view_chain() -> Case:
    """Writes through chains of views of a buffer persist between calls."""
    torch.manual_seed(0)
    return script(Diagonal()), forwards(3)


class Peak(nn.Module):
    def __init__(self):
        super().__init__()
        self.best = torch.zeros(2)
        self.records = 0

    def forward(self, rows: Tensor) -> tuple[Tensor, int]:
        for i in range(rows.size(0)):
            if bool(rows[i].sum() > self.best.sum()):
                self.best = rows[i].clone()
                self.records += 1
        return self.best, self.records


def case_setattr_in_loop_and_branch() -> Case:
    """An assignment nested in a loop and a branch is read by the next iteration."""
    batches = ([[-1.0, 0.0]], [[1.0, 1.0], [0.5, 1.0], [2.0, 3.0]], [[2.0, 2.0]])
    return script(Peak()), [("forward", (torch.tensor(b),)) for b in batches]


class Thermostat(nn.Module):
    def __init__(self):
        super().__init__()
        self.target = 20.0
        self.trim = torch.zeros(3)

    def forward(self, x: Tensor) -> Tensor:
        return self.target - x + self.trim * 2

    @torch.jit.export
    def aim(self, target: float) -> None:
        self.target = target

    @torch.jit.export
    def calibrate(self, trim: Tensor) -> None:
        self.trim.copy_(trim)


def case_exported_methods_mutate() -> Case:
    """Attributes that forward only reads follow writes made by other methods."""
    torch.manual_seed(0)
    first, second, third = forwards(3)
    calls = [first, ("aim", (-4.0,)), second, ("calibrate", (torch.randn(3),)), third]
    return script(Thermostat()), calls


class Stack(nn.Module):
    def __init__(self):
        super().__init__()
        self.items = [torch.zeros(2)]

    @torch.jit.export
    def push(self, x: Tensor) -> int:
        self.items.append(x + 1)
        return len(self.items)

    @torch.jit.export
    def pop(self) -> Tensor:
        return self.items.pop()


def case_module_without_forward() -> Case:
    """A module that has only exported methods runs and keeps its state."""
    torch.manual_seed(0)
    pushes = [("push", (torch.randn(2),)) for _ in range(2)]
    return script(Stack()), [*pushes, *[("pop", ())] * 4]


class Span:
    def __init__(self, low: Tensor, high: Tensor):
        self.low = low
        self.high = high

    def widen(self, margin: float) -> None:
        self.low = self.low - margin
        self.high = self.high + margin


class Spans(nn.Module):
    def __init__(self):
        super().__init__()
        self.low = torch.full((3,), -0.25)
        self.margin = 0.5

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        wide = Span(self.low, x.abs())
        narrow = Span(self.low, x.abs())
        wide.widen(self.margin)
        return wide.high - wide.low, narrow.high - narrow.low


def case_script_objects_built_in_forward() -> Case:
    """Objects built from equal values are distinct from each other and the module."""
    torch.manual_seed(0)
    return script(Spans()), forwards(3)


class Tally:
    def __init__(self):
        self.count = 0
        self.total = torch.zeros(3)

    def add(self, x: Tensor) -> None:
        self.count += 1
        self.total = self.total + x


class Averager(nn.Module):
    def __init__(self):
        super().__init__()
        self.tally = Tally()

    def forward(self, x: Tensor) -> Tensor:
        self.tally.add(x)
        return self.tally.total / self.tally.count


def case_script_object_attribute_mutated() -> Case:
    """A script-class object held as an attribute keeps changes between calls."""
    torch.manual_seed(0)
    return script(Averager()), forwards(3)


class Forked(nn.Module):
    def __init__(self):
        super().__init__()
        self.meter = Odometer()
        self.dial = Dial(2.0, 1.0)

    def forward(self, x: Tensor) -> Tensor:
        metered = torch.jit.fork(self.meter, x)
        dialed = torch.jit.fork(self.dial, x)
        distance, trips = torch.jit.wait(metered)
        return torch.jit.wait(dialed) + distance * trips + self.meter.trips


def case_fork_mutates_submodule() -> Case:
    """State written in a forked call is visible after the wait and in later calls."""
    torch.manual_seed(0)
    return script(Forked()), forwards(3)


class Scratch(nn.Module):
    def forward(self, x: Tensor) -> tuple[Tensor, Tensor, list[int], list[int]]:
        dirty = torch.zeros(3)
        clean = torch.zeros(3)
        grown = [1, 2]
        kept = [1, 2]
        dirty += x
        grown.append(x.numel())
        return dirty, clean, grown, kept


def case_mutable_literals_are_fresh() -> Case:
    """Equal tensor and list literals are separate objects, made anew on each call."""
    torch.manual_seed(0)
    return script(Scratch()), forwards(3)


class Recompute(nn.Module):
    def forward(self, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        first = x.exp()
        twin = x.exp()
        twin.neg_()
        x.add_(1.0)
        return first, twin, x.exp()


def case_equal_expressions_across_mutation() -> Case:
    """Equal expressions stay apart when their input or one result is written."""
    torch.manual_seed(0)
    return script(Recompute()), forwards(3)


class Delay(nn.Module):
    def __init__(self):
        super().__init__()
        self.level = torch.ones(3)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        snapshot = self.level * 1
        self.level.add_(x)
        total = x + 0
        total += x
        return snapshot, total


def case_identity_arithmetic_copies() -> Case:
    """Adding zero or multiplying by one yields a copy, never an alias."""
    torch.manual_seed(0)
    return script(Delay()), forwards(3)


class Noise(nn.Module):
    def __init__(self):
        super().__init__()
        self.odds = torch.full((256,), 0.5)
        self.previous = torch.zeros(256)

    def forward(self) -> list[bool]:
        draw = torch.rand(256)
        repeats = [
            torch.equal(draw, torch.rand(256)),
            torch.equal(draw, self.previous),
            torch.equal(torch.bernoulli(self.odds), torch.bernoulli(self.odds)),
        ]
        self.previous = draw
        return repeats


def case_random_draws_are_not_folded() -> Case:
    """Random draws with constant arguments differ within a call and across calls."""
    torch.manual_seed(0)
    return script(Noise()), [("forward", ())] * 3


class ConvNorm(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = nn.Conv2d(2, 4, 3, groups=2, bias=False)
        self.first = _randomize(nn.BatchNorm2d(4, eps=0.1))
        self.second = _randomize(nn.BatchNorm2d(4, affine=False))

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        tapped = self.conv(x)
        return self.first(tapped), tapped, self.second(self.conv(x + 1))


def case_conv_batchnorm_with_second_reader() -> Case:
    """Folding a batch norm leaves other users of the convolution and weight intact."""
    torch.manual_seed(0)
    return script(ConvNorm()), forwards(1, 2, 4, 4)


def case_conv_batchnorm_without_running_stats() -> Case:
    """A batch norm with no running statistics uses those of the batch."""
    torch.manual_seed(0)
    norm = _randomize(nn.BatchNorm1d(3, track_running_stats=False))
    return script(nn.Sequential(nn.Conv1d(2, 3, 2), norm)), forwards(3, 2, 5)


def case_linear_then_batchnorm_on_other_axis() -> Case:
    """A batch norm after a linear layer scales axis 1, not the last axis."""
    torch.manual_seed(0)
    module = nn.Sequential(nn.Linear(3, 4), _randomize(nn.BatchNorm1d(4)))
    return script(module), [*forwards(2, 3)[:1], *forwards(2, 4, 3)[:2]]


class TwoHeads(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = nn.Conv2d(3, 2, 2)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        features = self.conv(x * 8)
        return features.clamp(-0.5, 0.5), features.abs()


def case_conv_output_feeds_clamp_and_other_op() -> Case:
    """Clamping a convolution's output does not disturb its other reader."""
    torch.manual_seed(0)
    module = torch.jit.trace(TwoHeads().eval(), torch.randn(1, 3, 3, 3))
    return module, forwards(1, 3, 3, 3)
