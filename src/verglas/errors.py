"""The errors that verglas raises."""

from collections.abc import Iterable
from difflib import get_close_matches


class Error(Exception):
    """The base of every error that verglas raises."""


class FormatError(Error):
    """A file is damaged, or is not a model."""


class UnsupportedError(Error):
    """The model is valid, but needs something that verglas lacks."""


class ProgramError(Error):
    """The model raised, or would raise in TorchScript."""


class UsageError(Error, ValueError):
    """An option names something that does not exist, or asks for what cannot be."""


class FoldedAttributeError(Error, AttributeError):
    """An attribute was read or set after freezing removed it."""


class CompilerWarning(RuntimeWarning):
    """A call's result is right, but the interpreter had to give it for a fault in the compiler."""


def require(condition: object, message: str) -> None:
    """Raise `ProgramError` unless the condition holds. A stand-in for a bool checks at run time."""
    if condition is True:
        return
    if (check_later := getattr(condition, "require", None)) is not None:
        check_later(message)
    elif not condition:
        raise ProgramError(message)


def suggestion(name: str, known: Iterable[str]) -> str:
    """The end of a message about a name that is not known."""
    close = get_close_matches(name, list(known), n=3, cutoff=0.5)
    return f"; did you mean {' or '.join(map(repr, close))}?" if close else ""


def unknown_name(kind: str, name: str, known: Iterable[str]) -> UsageError:
    return UsageError(f"there is no {kind} {name!r}{suggestion(name, known)}")
