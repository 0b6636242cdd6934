"""Which names are one tensor, as `is`, `hash`, keys and changes of shape tell."""

import pytest
import torch
from torch import nn

from tests.export.exporting import noise
from tests.support import STAGES, assert_matches_torch

CALLS = [("forward", (noise(n, 4, seed=i),)) for i, n in enumerate((3, 5, 1, 2, 1, 4))]


class Items(nn.Module):
    def forward(self, x):
        rows = x.unbind(0)
        return rows[0] is rows[0], rows[0] is rows[-1]


class Keys(nn.Module):
    def forward(self, x):
        parts = x.split(2)
        numbers = {part: i for i, part in enumerate(parts)}
        return numbers[parts[0]], numbers[parts[-1]]


class HashedItems(nn.Module):
    def forward(self, x):
        rows = (x + 1).unbind(0)
        first, last = rows[0], rows[-1]
        return hash(first) == hash(last)


class KeptItems(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.last = torch.ones(4), torch.ones(4)

    def forward(self, x):
        was_one = self.first is self.last
        rows = (x + 1).unbind(0)
        self.first, self.last = rows[0], rows[-1]
        return was_one


class ReshapedItems(KeptItems):
    def forward(self, x):
        self.first.unsqueeze_(0)
        rank = self.last.dim()
        rows = (x + 1).unbind(0)
        self.first, self.last = rows[0], rows[-1]
        return rank


class Hashed(nn.Module):
    def forward(self, x):
        y = x + 1
        row = y[0]
        before = hash(y), hash(row)
        y.t_().resize_(100)
        return hash(y) == before[0], hash(row) == before[1], hash(y[:]) == before[0]


class HashedState(nn.Module):
    def __init__(self):
        super().__init__()
        self.table, self.seen = torch.ones(2, 3), 0

    def forward(self, x):
        return self.table.t_().sum(0)

    @torch.jit.export
    def is_as_seen(self):
        before, self.seen = self.seen, hash(self.table)
        return before == self.seen


@pytest.mark.parametrize("cls", [Items, Keys, HashedItems, KeptItems, ReshapedItems, Hashed])
def test_every_stage(cls, tmp_path):
    assert_matches_torch(cls(), CALLS, STAGES, tmp_path)


def test_a_hash_outlasts_a_change_of_shape_in_another_method(tmp_path):
    assert_matches_torch(HashedState(), [("is_as_seen", ()), CALLS[0]] * 3, STAGES, tmp_path)
