"""Which sizes and numbers are taken to vary between calls."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field

from verglas.lowering.boundary import Place, Spare
from verglas.operators.dtypes import Array

Axis = int | None
"""Of a tensor, or None for a number."""


@dataclass
class History:
    """What the inputs were whenever a function was lowered. What has changed stays general."""

    declared: set[tuple[Place, Axis]] = field(default_factory=set)
    """What the user says will vary."""
    patience: float = 4
    """How many values of something that cannot stay general get code of their own."""
    versions: int = 0
    guesses: bool = True
    """Whether sizes that meet in a broadcast, and that no example has, are taken for equal."""
    prunes: bool = False
    """Whether a costly way that no call has taken may be left to a later version."""
    spreads: bool = True
    """Whether a size that equals one which varies is taken to vary too."""
    minds_single_strides: bool = True
    """Whether fixed shapes get code for each stride that an axis of size 1 has, as in `x[None]`.
    Not if all code is made at once, which then follows such strides only for the sake of values."""
    spares: dict[Spare, Array | None] = field(default_factory=dict)
    """For a host without aliasing: an example of each that it keeps, or None if that is empty."""
    seen: dict[Hashable, set[Hashable]] = field(default_factory=lambda: defaultdict(set))

    def count(self, key: Hashable, value: Hashable) -> int:
        """Notes a value, and gives how many different ones the key has had."""
        self.seen[key].add(value)
        return len(self.seen[key])
