"""Strings. TorchScript's are UTF-8 bytes: positions count bytes, and only ASCII has case."""

from __future__ import annotations

import operator as python
import re
from collections.abc import Callable
from typing import Any

from verglas.errors import require
from verglas.operators.aten.language.encoding import decoded, encoded
from verglas.operators.aten.language.lists import sliced
from verglas.operators.table import operator


def on_bytes(*schemas: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Register a function that takes and gives bytes wherever the schemas say `str`."""

    def register(function: Callable[..., Any]) -> Callable[..., Any]:
        operator(*schemas)(lambda *arguments: decoded(function(*map(encoded, arguments))))
        return function

    return register


on_bytes("len(str s) -> int")(len)
on_bytes("add(str a, str b) -> str")(python.add)
on_bytes("slice(str string, int? start=None, int? end=None, int step=1) -> str")(sliced)
on_bytes("replace(str self, str old, str new, int max=-1) -> str")(bytes.replace)
on_bytes('rsplit(str self, str separator=" ", int max=-1) -> str[]')(bytes.rsplit)
on_bytes("partition(str self, str separator) -> (str, str, str)")(bytes.partition)
on_bytes("rpartition(str self, str separator) -> (str, str, str)")(bytes.rpartition)
on_bytes("expandtabs(str self, int tabsize=8) -> str")(bytes.expandtabs)
for _name in ("lt", "le", "gt", "ge"):
    on_bytes(f"{_name}(str a, str b) -> bool")(getattr(python, _name))
for _name in ("lower", "upper", "swapcase", "capitalize", "title"):
    on_bytes(f"{_name}(str self) -> str")(getattr(bytes, _name))
for _name in ("isalnum", "isalpha", "isdigit", "islower", "isupper", "isspace", "istitle"):
    on_bytes(f"{_name}(str self) -> bool")(getattr(bytes, _name))
on_bytes("isdecimal(str self) -> bool", "isnumeric(str self) -> bool")(bytes.isdigit)
for _name in ("strip", "lstrip", "rstrip"):
    on_bytes(_name + r'(str self, str chars=" \n\t\f\v") -> str')(getattr(bytes, _name))
for _name in ("ljust", "rjust", "center"):
    on_bytes(_name + '(str self, int width, str fillchar=" ") -> str')(getattr(bytes, _name))
operator("bin(int i) -> str")(bin)
operator("oct(int i) -> str")(oct)
operator("hex(int i) -> str")(hex)


@on_bytes("split(str self, str? separator=None, int max=-1) -> str[]")
def split(text: bytes, separator: bytes | None, limit: int) -> list[bytes]:
    return text.split() if separator is None else text.split(separator, limit)


@on_bytes("splitlines(str self, bool keepends=False) -> str[]")
def split_lines(text: bytes, keep_ends: bool) -> list[bytes]:
    """A line's end is a single byte, and is kept as an item of its own."""
    parts = re.split(rb"([\n\r\v\f\x1c-\x1e])", text)[:: 1 if keep_ends else 2]
    return parts if parts[-1] else parts[:-1]


@on_bytes("ord(str string) -> int")
def to_code(text: bytes) -> int:
    require(len(text) == 1, f"String for ord() must be 1 character, found {len(text)}")
    return text[0]


@on_bytes("join(str self, str[] values) -> str")
def join(separator: bytes, parts: list[str]) -> bytes:
    return separator.join(map(encoded, parts))


@on_bytes("__getitem__(str s, int index) -> str", "prim::StringIndex(str string, int index) -> str")
def character(text: bytes, index: int) -> bytes:
    return bytes([text[index]])


@on_bytes("list(str t) -> str[]")
def characters(text: bytes) -> list[bytes]:
    return [bytes([byte]) for byte in text]


@on_bytes("chr(int i) -> str")
def from_code(code: int) -> bytes:
    require(0 <= code < 0x110000, f"chr() arg not in range(0x110000), found {code}")
    return bytes([code % 256])


@on_bytes("zfill(str self, int width) -> str")
def zfill(text: bytes, width: int) -> bytes:
    return text.rjust(width, b"0")


@on_bytes("isprintable(str self) -> bool")
def is_printable(text: bytes) -> bool:
    return re.fullmatch(rb"[ -~]*", text) is not None


@on_bytes("isidentifier(str self) -> bool")
def is_identifier(text: bytes) -> bool:
    return text.isalnum() and not text[:1].isdigit()


_SEARCH = "(str self, str substr, int start=0, int end=-1)"


def _bounds(text: bytes, start: int, end: int) -> tuple[int, int]:
    """An end of -1 is the end of the text, one further than in Python."""
    size = len(text)
    return max(size + start, 0) if start < 0 else start, max(size + end + 1, 0) if end < 0 else end


def _searching(method: Callable[..., Any]) -> Callable[..., Any]:
    def search(text: bytes, part: bytes, start: int, end: int) -> Any:
        start, end = _bounds(text, start, end)
        if end <= start and method in (bytes.find, bytes.rfind):
            return -1 if part else start
        require(start <= len(text), "the start is past the end of the string")
        is_test = method in (bytes.startswith, bytes.endswith)
        return method(text, part, start, None if is_test and end < start else end)

    return search


for _name in ("find", "rfind", "index", "rindex"):
    on_bytes(f"{_name}{_SEARCH} -> int")(_searching(getattr(bytes, _name)))
for _name in ("startswith", "endswith"):
    on_bytes(f"{_name}{_SEARCH} -> bool")(_searching(getattr(bytes, _name)))


@on_bytes(f"count{_SEARCH} -> int")
def count(text: bytes, part: bytes, start: int, end: int) -> int:
    """Counts the occurrences that begin before `end`, wherever they finish."""
    start, end = _bounds(text, start, end)
    return text.count(part, start, end + len(part) - 1)
