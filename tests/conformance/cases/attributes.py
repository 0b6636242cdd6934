"""Programs that depend on the kind, type and stored value of module attributes."""

import enum
from typing import Final, NamedTuple

import torch
from torch import Tensor, nn

from tests.conformance.building import Case, forwards, script


class ThreeKinds(nn.Module):
    def __init__(self):
        super().__init__()
        self.learned = nn.Parameter(torch.randn(3))
        self.register_buffer("tracked", torch.randn(3))
        self.register_buffer("transient", torch.randn(3), persistent=False)
        self.plain = torch.randn(3)

    def forward(self, x: Tensor) -> list[Tensor]:
        self.learned.sub_(x)
        self.tracked.mul_(2.0)
        self.transient.add_(self.plain)
        self.plain = self.plain + x
        return [self.learned, self.tracked, self.transient, self.plain]


def case_parameter_buffer_and_plain_tensor() -> Case:
    """Parameters, both kinds of buffer and plain tensors are all stored and mutable."""
    torch.manual_seed(0)
    return script(ThreeKinds()), forwards(3)


class BufferWalk(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("zeta", torch.randn(3))
        self.weight = nn.Parameter(torch.randn(3))
        self.plain = torch.randn(3)
        self.register_buffer("alpha", torch.randn(3))

    def forward(self, x: Tensor) -> tuple[list[str], Tensor]:
        names: list[str] = []
        for name, buffer in self.named_buffers():
            names.append(name)
            buffer.add_(1.0)
            x = x * 2 + buffer
        return names, x + self.weight + self.plain + self.alpha


def case_named_buffers_iteration() -> Case:
    """Iterating named_buffers visits only buffers, in order, and can write to them."""
    torch.manual_seed(0)
    return script(BufferWalk()), forwards(3)


class MaybeBiased(nn.Module):
    def __init__(self, biased: bool):
        super().__init__()
        self.register_parameter("bias", nn.Parameter(torch.randn(3)) if biased else None)

    def forward(self, x: Tensor) -> Tensor:
        if self.bias is not None:
            return x + self.bias
        return -x


def case_none_parameters() -> Case:
    """Instances of one class with and without a parameter take their own branches."""
    torch.manual_seed(0)
    layers = [MaybeBiased(True), MaybeBiased(False), nn.Linear(3, 2, bias=False)]
    return script(nn.Sequential(*layers)), forwards(3)


class Difference(nn.Module):
    previous: Tensor | None

    def __init__(self):
        super().__init__()
        self.previous = None

    def forward(self, x: Tensor) -> Tensor | None:
        previous = self.previous
        self.previous = x.clone()
        if previous is None:
            return None
        return x - previous

    @torch.jit.export
    def reset(self) -> None:
        self.previous = None


def case_optional_state() -> Case:
    """An Optional attribute stored as None can be filled and emptied again."""
    torch.manual_seed(0)
    return script(Difference()), [*forwards(3), ("reset", ()), *forwards(3)]


class Repeat(nn.Module):
    times: Final[int]
    flip: Final[bool]
    bounds: Final[tuple[float, float]]

    def __init__(self, times: int, flip: bool, bounds: tuple[float, float]):
        super().__init__()
        self.times = times
        self.flip = flip
        self.bounds = bounds

    def forward(self, x: Tensor) -> Tensor:
        for _ in range(self.times):
            x = x * 1.5 + 0.25
        if self.flip:
            x = x.flip(0)
        return x.clamp(self.bounds[0], self.bounds[1])


def case_final_constants_differ_by_instance() -> Case:
    """Instances of one class keep their own Final constants."""
    torch.manual_seed(0)
    layers = [Repeat(1, True, (-1.0, float("inf"))), Repeat(3, False, (-9.0, 9.0))]
    return script(nn.Sequential(*layers)), forwards(5)


class Packed(nn.Module):
    def __init__(self):
        super().__init__()
        self.table = torch.randn(3)
        self.loads = 0

    @torch.jit.export
    def __getstate__(self) -> tuple[Tensor, int, bool]:
        return self.table.flip(0) * 4, self.loads, self.training

    @torch.jit.export
    def __setstate__(self, state: tuple[Tensor, int, bool]) -> None:
        self.table = state[0].flip(0) / 4
        self.loads = state[1] + 1
        self.training = state[2]

    def forward(self, x: Tensor) -> tuple[Tensor, int]:
        return x * self.table, self.loads


def case_setstate_runs_once_on_load() -> Case:
    """Loading runs __setstate__ exactly once on what __getstate__ produced."""
    torch.manual_seed(0)
    return script(Packed()), forwards(3)


class Phase(enum.Enum):
    FILL = 1
    RINSE = 5
    SPIN = 9


class Washer(nn.Module):
    def __init__(self):
        super().__init__()
        self.phase = Phase.RINSE

    def forward(self, x: Tensor) -> tuple[Tensor, str]:
        phase = self.phase
        if phase == Phase.RINSE:
            self.phase = Phase.SPIN
        elif phase == Phase.SPIN:
            self.phase = Phase.FILL
        return x * phase.value, phase.name


def case_enum_state_machine() -> Case:
    """An enum attribute loads, compares, changes and yields its name and value."""
    torch.manual_seed(0)
    return script(Washer()), forwards(3)


class Moments(NamedTuple):
    seen: int
    total: Tensor


class MomentTracker(nn.Module):
    moments: Moments

    def __init__(self):
        super().__init__()
        self.moments = Moments(2, torch.ones(3))

    def forward(self, x: Tensor) -> tuple[int, Tensor]:
        self.moments = Moments(total=self.moments.total + x, seen=self.moments.seen + 1)
        seen, total = self.moments
        return seen, total / seen


def case_named_tuple_state() -> Case:
    """A NamedTuple attribute is read by field, unpacked and replaced."""
    torch.manual_seed(0)
    return script(MomentTracker()), forwards(3)


class Index(nn.Module):
    postings: dict[str, list[int]]

    def __init__(self):
        super().__init__()
        self.postings = {"oak": [3], "elm": []}

    def forward(self, word: str, page: int) -> dict[str, list[int]]:
        if word not in self.postings:
            self.postings[word] = torch.jit.annotate(list[int], [])
        self.postings[word].append(page)
        return self.postings


def case_nested_container_state() -> Case:
    """Lists inside a dict attribute grow across calls and keys keep their order."""
    entries = (("elm", 4), ("ash", 1), ("oak", 9), ("ash", 2))
    return script(Index()), [("forward", entry) for entry in entries]


class Literals(nn.Module):
    def __init__(self):
        super().__init__()
        self.ints = [0, 255, 256, -129, 2**31, -(2**63), 2**63 - 1]
        self.floats = [-0.0, 1e-300, 0.1, float("-inf")]
        self.label = 'na\u00efve "quoted"\n\\'
        self.tensors = [
            torch.tensor([True, False]),
            torch.tensor([-128, 127], dtype=torch.int8),
            torch.tensor([200], dtype=torch.uint8),
            torch.tensor([1.5, -2.25], dtype=torch.float16),
            torch.tensor([-(2**31), 7], dtype=torch.int32),
            torch.tensor(1e300, dtype=torch.float64),
            torch.zeros(0, 2),
        ]

    def forward(self, i: int) -> tuple[int, float, str, Tensor]:
        return self.ints[i], 1.0 / self.floats[i % 4], self.label, self.tensors[i]


def case_stored_values_of_every_width() -> Case:
    """Stored integers, floats, text and tensors of many dtypes load exactly."""
    return script(Literals()), [("forward", (i,)) for i in range(7)]


class Modes(nn.Module):
    def __init__(self):
        super().__init__()
        self.drop = nn.Dropout(0.9)
        self.norm = nn.BatchNorm1d(3, momentum=0.5)

    def forward(self, x: Tensor) -> tuple[Tensor, bool]:
        return self.norm(self.drop(x)), self.norm.training

    @torch.jit.export
    def adapt(self, on: bool) -> None:
        self.norm.training = on


def case_training_flag_set_by_method() -> Case:
    """The training flag is ordinary state that a method can switch on and off."""
    torch.manual_seed(0)
    first, second, third = forwards(4, 3)
    return script(Modes()), [first, ("adapt", (True,)), second, ("adapt", (False,)), third]


class OneListTwoNames(nn.Module):
    def __init__(self):
        super().__init__()
        self.inbox = [5]
        self.mirror = [6]

    @torch.jit.export
    def link(self) -> None:
        self.mirror = self.inbox

    def forward(self, item: int) -> list[int]:
        self.inbox.append(item)
        return self.mirror


def case_list_aliased_before_saving() -> Case:
    """Two attributes saved as one list are still one list after loading."""
    module = script(OneListTwoNames())
    module.link()
    return module, [("forward", (item,)) for item in (1, 2, 3)]
