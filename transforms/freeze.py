"""The pipeline that freezes a module."""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.passes import ModulePass

from verglas.transforms.dead_code import DeadCode
from verglas.transforms.entry_points import EntryPoints
from verglas.transforms.fold import Fold
from verglas.transforms.fold_weights import FoldWeights
from verglas.transforms.fuse_linear import FuseLinear
from verglas.transforms.inline import Inline
from verglas.transforms.pipeline import Pipeline
from verglas.transforms.prune import Prune
from verglas.transforms.unroll_named import UnrollNamedLoops


@dataclass(frozen=True)
class Freeze(Pipeline):
    """Inlines, devirtualizes, folds state and weights, and prunes.

    `methods` and `preserve` are those of `script-entry-points`, and `strict` is that of
    `script-devirtualize`.
    """

    name = "script-freeze"
    methods: tuple[str, ...] | None = None
    preserve: tuple[str, ...] = ()
    strict: bool = False

    def passes(self) -> list[ModulePass]:
        return [
            UnrollNamedLoops(),
            EntryPoints(self.methods, self.preserve),
            Inline(),
            Fold(self.strict),
            FuseLinear(),
            FoldWeights(),
            DeadCode(),
            Prune(),
        ]
