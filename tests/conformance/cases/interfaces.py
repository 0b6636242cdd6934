"""Programs that call modules and objects through interface types."""

import torch
from torch import Tensor, nn

from tests.conformance.building import Case, forwards, script


@torch.jit.interface
class Stage(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        pass


class Scale(nn.Module):
    def __init__(self, factor: float):
        super().__init__()
        self.factor = factor

    def forward(self, x: Tensor) -> Tensor:
        return x * self.factor


class Smooth(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("memory", torch.ones(3))
        self.steps = 0

    def forward(self, x: Tensor) -> Tensor:
        self.steps += 1
        self.memory.mul_(0.5).add_(x)
        return self.memory + self.steps


class Socket(nn.Module):
    stage: Stage

    def __init__(self, stage: nn.Module, bias: float):
        super().__init__()
        self.stage = stage
        self.bias = bias

    def forward(self, x: Tensor) -> Tensor:
        return self.stage.forward(x) + self.bias


def case_stateless_implementation() -> Case:
    """A call through an interface reaches the stored implementation's weights."""
    torch.manual_seed(0)
    return script(Socket(Scale(-2.5), 1.0)), forwards(3)


def case_mutable_implementation() -> Case:
    """An implementation behind an interface keeps its tensor and scalar state."""
    torch.manual_seed(0)
    return script(Socket(Smooth(), 1.0)), forwards(3)


def case_nested_interfaces_with_one_name() -> Case:
    """Nested interface attributes of one name each resolve to their own module."""
    torch.manual_seed(0)
    return script(Socket(Socket(Socket(Smooth(), 1.0), 10.0), 100.0)), forwards(3)


class Siblings(nn.Module):
    def __init__(self):
        super().__init__()
        self.plain = Socket(Scale(3.0), 0.0)
        self.stateful = Socket(Smooth(), 0.0)
        self.other = Socket(Smooth(), 0.0)

    def forward(self, x: Tensor) -> list[Tensor]:
        return [self.plain(x), self.stateful(x), self.other(self.other(x))]


def case_sibling_holders_with_different_implementations() -> Case:
    """Instances of one holder class dispatch to their own implementations."""
    torch.manual_seed(0)
    return script(Siblings()), forwards(3)


class Switch(nn.Module):
    active: Stage

    def __init__(self):
        super().__init__()
        self.active = Scale(1.0)
        self.loud = Scale(10.0)
        self.soft = Smooth()

    def forward(self, x: Tensor, choice: int) -> Tensor:
        before = self.active.forward(x)
        if choice > 0:
            self.active = self.loud
        elif choice < 0:
            self.active = self.soft
        return torch.stack([before, self.active.forward(x)])


def case_swap_in_forward() -> Case:
    """A swapped interface attribute takes effect at once and in later calls."""
    torch.manual_seed(0)
    calls = [("forward", (torch.randn(3), c)) for c in (0, 1, 0, -1, 0)]
    return script(Switch()), calls


class Failover(nn.Module):
    active: Stage
    spare: Stage

    def __init__(self):
        super().__init__()
        self.active = Smooth()
        self.spare = Scale(-1.0)

    def forward(self, x: Tensor) -> Tensor:
        return self.active.forward(x)

    @torch.jit.export
    def exchange(self) -> None:
        retired = self.active
        self.active = self.spare
        self.spare = retired


def case_swap_in_second_method() -> Case:
    """A swap made by another method redirects forward and keeps each side's state."""
    torch.manual_seed(0)
    first, second, third = forwards(3)
    return script(Failover()), [first, ("exchange", ()), second, ("exchange", ()), third]


def case_swap_in_method_never_called() -> Case:
    """A swap in a method that is never called does not stop forward from running."""
    torch.manual_seed(0)
    return script(Failover()), forwards(3)


class Rewire(nn.Module):
    def __init__(self):
        super().__init__()
        self.socket = Socket(Scale(2.0), 0.5)
        self.smooth = Smooth()

    def forward(self, x: Tensor) -> tuple[Tensor, int]:
        result = self.socket(x)
        self.socket.stage = self.smooth
        return result, self.smooth.steps


def case_parent_swaps_interface_of_child() -> Case:
    """A module swapped into a child shares its state with the parent's own handle."""
    torch.manual_seed(0)
    return script(Rewire()), forwards(3)


class ByName(nn.Module):
    def __init__(self):
        super().__init__()
        self.stages = nn.ModuleDict({"twice": Scale(2.0), "smooth": Smooth()})

    def forward(self, x: Tensor, name: str) -> Tensor:
        stage: Stage = self.stages[name]
        return stage.forward(x)


def case_module_dict_dynamic_key() -> Case:
    """A run-time key picks the ModuleDict entry; an unknown key raises."""
    torch.manual_seed(0)
    names = ("smooth", "twice", "absent", "smooth")
    return script(ByName()), [("forward", (torch.randn(3), n)) for n in names]


class ByRoute(nn.Module):
    def __init__(self):
        super().__init__()
        self.stages = nn.ModuleList([Scale(2.0), Smooth(), Scale(-0.5)])

    def forward(self, x: Tensor, route: list[int]) -> Tensor:
        for index in route:
            stage: Stage = self.stages[index]
            x = stage.forward(x)
        return x


def case_module_list_dynamic_index() -> Case:
    """A run-time route through a ModuleList runs the chosen entries in order."""
    torch.manual_seed(0)
    routes = ([0, 1], [1, 1, 2], [2, 0, 0])
    return script(ByRoute()), [("forward", (torch.randn(3), r)) for r in routes]


def _residual(stage: Stage, x: Tensor) -> Tensor:
    return x + stage.forward(x)


class Wrapped(nn.Module):
    def __init__(self):
        super().__init__()
        self.inner = Scale(0.5)

    def forward(self, x: Tensor) -> Tensor:
        return _residual(self.inner, x)


def case_submodule_passed_to_function() -> Case:
    """A submodule handed to a function as an interface keeps its methods."""
    torch.manual_seed(0)
    return script(Wrapped()), forwards(3)


@torch.jit.interface
class Codec(nn.Module):
    def encode(self, x: Tensor) -> tuple[Tensor, float]:
        pass

    def decode(self, x: Tensor, scale: float) -> Tensor:
        pass


class DeltaCodec(nn.Module):
    def __init__(self):
        super().__init__()
        self.reference = torch.zeros(3)

    @torch.jit.export
    def encode(self, x: Tensor) -> tuple[Tensor, float]:
        return (x - self.reference) / 4, 4.0

    @torch.jit.export
    def decode(self, x: Tensor, scale: float) -> Tensor:
        self.reference = self.reference + x * scale
        return self.reference


class Channel(nn.Module):
    codec: Codec

    def __init__(self):
        super().__init__()
        self.codec = DeltaCodec()

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        code, scale = self.codec.encode(x)
        return code, self.codec.decode(code, scale)


def case_interface_with_two_methods() -> Case:
    """State written by one interface method is read by the other."""
    torch.manual_seed(0)
    return script(Channel()), forwards(3)


@torch.jit.interface
class Penalty:
    def cost(self, x: Tensor) -> Tensor:
        pass


@torch.jit.script
class Quadratic:
    def __init__(self, weight: float):
        self.weight = weight

    def cost(self, x: Tensor) -> Tensor:
        return x * x * self.weight


@torch.jit.script
class Escalating:
    def __init__(self):
        self.uses = 0

    def cost(self, x: Tensor) -> Tensor:
        self.uses += 1
        return x.abs() * self.uses


def _charge_twice(penalty: Penalty, x: Tensor) -> Tensor:
    return penalty.cost(x) + penalty.cost(x)


class Judge(nn.Module):
    def forward(self, x: Tensor, smooth: bool) -> Tensor:
        penalties = torch.jit.annotate(list[Penalty], [])
        penalties.append(Escalating())
        penalties.append(Quadratic(0.25))
        return _charge_twice(penalties[int(smooth)], x)


def case_class_interface_chosen_at_run_time() -> Case:
    """A class interface dispatches on the run-time class of the object."""
    torch.manual_seed(0)
    return script(Judge()), [("forward", (torch.randn(3), s)) for s in (True, False, False)]
