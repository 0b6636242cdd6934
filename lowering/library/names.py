"""Turns a model's text into C identifiers and comments, and into LLVM's strings."""

from __future__ import annotations

import re
import string

_KEYWORDS = """
    alignas alignof and and_eq asm assert auto bitand bitor bool break case catch char class
    co_await co_return co_yield compl complex concept const const_cast consteval constexpr constinit
    continue decltype default delete do double dynamic_cast else enum errno explicit export extern
    false far float for friend goto i386 if imaginary inline int interface linux long mutable
    namespace near new noexcept noreturn not not_eq nullptr operator or or_eq private protected
    public register reinterpret_cast requires restrict return short signed sizeof small static
    static_assert static_cast stderr stdin stdout struct switch template this thread_local throw
    true try typedef typeid typename typeof typeof_unqual union unix unsigned using virtual void
    volatile while xor xor_eq
"""
"""Of C and C++, and the macros in lower case that systems define."""
_RESERVED = frozenset(_KEYWORDS.split())
_PLAIN = frozenset(string.ascii_letters + string.digits + " !\"#$%&'()+,-.:;<=>@[]^_`{|}~")
"""Without what can end a comment or a line, or start a trigraph."""


def word(text: str) -> str:
    """Letters, digits and single underscores between them. It may be empty."""
    return "_".join(re.findall("[A-Za-z0-9]+", text))


def is_reserved(name: str) -> bool:
    return name in _RESERVED or name.endswith("_t")


class Scope:
    """Gives out each identifier once."""

    def __init__(self, *taken: str) -> None:
        self.taken = set(taken)

    def claim(self, wanted: str) -> str:
        while wanted in self.taken or is_reserved(wanted):
            wanted += "_"
        self.taken.add(wanted)
        return wanted


def comment(text: str) -> str:
    return "".join(c if c in _PLAIN else f"<U+{ord(c):04X}>" for c in text)


def llvm_bytes(content: bytes) -> str:
    escaped = "".join(f"\\{byte:02X}" for byte in content)
    return f'[{len(content)} x i8] c"{escaped}"'
