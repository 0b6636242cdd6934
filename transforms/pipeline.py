"""A pass that is a list of other passes."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterable, Iterator

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass


class Pipeline(ModulePass):
    @abstractmethod
    def passes(self) -> Iterable[ModulePass]: ...

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for stage in stages(self.passes()):
            stage.apply(ctx, op)


def stages(passes: Iterable[ModulePass]) -> Iterator[ModulePass]:
    """The passes that really run, so that `verglas-opt` can check and print after each."""
    for one in passes:
        yield from stages(one.passes()) if isinstance(one, Pipeline) else [one]
