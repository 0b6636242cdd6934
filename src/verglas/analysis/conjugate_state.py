"""IR has no conjugate view of a storage, so state holds one as a copy. That must not show."""

from __future__ import annotations

from collections.abc import Collection

from xdsl.dialects.builtin import ModuleOp

from verglas.analysis.aliasing import Aliasing
from verglas.dialects.locations import place
from verglas.errors import UnsupportedError


def require_unwritten(program: ModuleOp, storages: Collection[str]) -> None:
    """These are storages that were separated from their conjugate views, and those views."""
    if storages:
        writers = Aliasing(program).writer
        for storage in filter(writers.__contains__, storages):
            raise UnsupportedError(
                f"the state holds both a tensor and a conjugate view of it, and {storage!r} is "
                f"written at {place(writers[storage])}. Call resolve_conj() on the view"
            )
