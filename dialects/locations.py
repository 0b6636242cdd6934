"""Where an op came from in the model's source."""

from __future__ import annotations

from collections.abc import Iterator

from xdsl.dialects.builtin import (
    CallSiteLoc,
    FileLineColLoc,
    IntAttr,
    LocationAttr,
    NameLoc,
    StringAttr,
    UnknownLoc,
)
from xdsl.ir import Attribute, Operation


def source_location(file: str, line: int, text: str) -> LocationAttr:
    """It carries the line's text, so that errors can show it without the archive."""
    return NameLoc(StringAttr(text), FileLineColLoc(StringAttr(file), IntAttr(line), IntAttr(0)))


def inlined_at(callee: LocationAttr, caller: LocationAttr) -> LocationAttr:
    if isinstance(caller, UnknownLoc) or isinstance(callee, UnknownLoc):
        return callee if isinstance(caller, UnknownLoc) else caller
    # Skips the attribute verifier, which would double the cost of inlining an op.
    location = CallSiteLoc.__new__(CallSiteLoc)
    vars(location).update(callee=callee, caller=caller)
    return location


def frames(location: Attribute) -> Iterator[str]:
    """`file:line: text` for each call that led here, outermost first."""
    match location:
        case CallSiteLoc():
            yield from frames(location.caller)
            yield from frames(location.callee)
        case NameLoc():
            yield ": ".join([*frames(location.location), location.desc.data])
        case FileLineColLoc():
            yield f"{location.filename.data}:{location.line.data}"


def place(op: Operation) -> str:
    return ("unknown location", *frames(op.location))[-1]


def described(op: Operation) -> str:
    """Its name, the symbol that it is or is in, and its place."""
    owner = op
    while (parent := owner.parent_op()) is not None and "sym_name" not in owner.properties:
        owner = parent
    name = owner.properties.get("sym_name")
    within = f" in @{name.data}" if isinstance(name, StringAttr) else ""
    where = "" if isinstance(op.location, UnknownLoc) else f" at {place(op)}"
    return f"{op.name}{within}{where}"
