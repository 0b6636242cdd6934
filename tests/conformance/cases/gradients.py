"""Programs that take a derivative. They turn grad mode on, as the oracle runs with it off."""

import torch
from torch import Tensor, nn

from tests.conformance.building import Case, forwards_of, script


def slope_of(y: Tensor, x: Tensor, again: bool = False) -> Tensor:
    found = torch.autograd.grad([y.sum()], [x], create_graph=again)[0]
    assert found is not None
    return found


class Pairs(nn.Module):
    def __init__(self):
        super().__init__()
        self.radial = nn.Sequential(nn.Linear(1, 8), nn.SiLU(), nn.Linear(8, 1))
        self.register_buffer("total", torch.zeros(()))

    def forward(self, places):
        torch.set_grad_enabled(True)
        places = places.detach().requires_grad_(True)
        with torch.no_grad():
            pairs = torch.triu_indices(places.size(0), places.size(0), 1)
        energy = self.radial((places[pairs[0]] - places[pairs[1]]).norm(2, 1, True)).sum()
        self.total.add_(energy.detach())
        return self.total * 1, -slope_of(energy, places)


def case_forces_of_pairs() -> Case:
    return script(Pairs()), forwards_of((4, 3), (7, 3), (1, 3), (5, 3))


class Chain(nn.Module):
    def forward(self, x):
        torch.set_grad_enabled(True)
        leaf = x.clone().requires_grad_(True)
        state = leaf[0]
        for row in range(leaf.size(0)):
            state = (state * leaf[row]).tanh()
            if bool(state.sum() > 0):
                state = state + leaf[row].cos()
        state.sum().backward()
        return leaf.grad


def case_backward_through_a_loop_and_a_branch() -> Case:
    return script(Chain()), forwards_of((4, 2), (6, 2), (1, 2), (19, 2))


class Curvature(nn.Module):
    def forward(self, x):
        torch.set_grad_enabled(True)
        x = x.detach().requires_grad_(True)
        slope = slope_of(x.relu() * x.sigmoid() + x.detach() * x, x, True)
        return slope.detach(), slope_of(slope.square(), x)


def case_second_derivative() -> Case:
    return script(Curvature()), forwards_of((5,), (3,), (8,))
