"""The targets of a library, and how it finds out whether a processor can run it."""

from __future__ import annotations

import re
from typing import NamedTuple

from verglas.errors import UsageError
from verglas.lowering.library.names import llvm_bytes
from verglas.lowering.llvm.builder import Builder, Value
from verglas.lowering.llvm.target import Target


class _Flag(NamedTuple):
    """Where `cpuid` reports a feature."""

    leaf: int
    register: int
    bit: int
    subleaf: int = 0


_BASIC, _STRUCTURED, _EXTENDED = 1, 7, 0x80000001
_EAX, _EBX, _ECX = 0, 1, 2
_SAVES_VECTORS = _Flag(_BASIC, _ECX, 27)


def _flags(leaf: int, register: int, bits: dict[str, int]) -> dict[str, _Flag]:
    return {name: _Flag(leaf, register, bit) for name, bit in bits.items()}


_V2 = _flags(_BASIC, _ECX, {"sse3": 0, "ssse3": 9, "cx16": 13, "sse4.1": 19, "sse4.2": 20})
_V2 |= _flags(_BASIC, _ECX, {"popcnt": 23}) | _flags(_EXTENDED, _ECX, {"sahf": 0})
_V3 = _V2 | _flags(_BASIC, _ECX, {"fma": 12, "movbe": 22, "xsave": 26, "avx": 28, "f16c": 29})
_V3 |= _flags(_STRUCTURED, _EBX, {"bmi": 3, "avx2": 5, "bmi2": 8})
_V3 |= _flags(_EXTENDED, _ECX, {"lzcnt": 5})
_V4 = _V3 | _flags(_STRUCTURED, _EBX, {"avx512f": 16, "avx512dq": 17, "avx512cd": 28})
_V4 |= _flags(_STRUCTURED, _EBX, {"avx512bw": 30, "avx512vl": 31})
_LEVELS = {"x86-64": {}, "x86-64-v2": _V2, "x86-64-v3": _V3, "x86-64-v4": _V4}
_WITH_VNNI = {
    "x86-64-v3+vnni": _V3 | {"avxvnni": _Flag(_STRUCTURED, _EAX, 4, subleaf=1)},
    "x86-64-v4+vnni": _V4 | {"avx512vnni": _Flag(_STRUCTURED, _ECX, 11)},
}
_FLAGS = _V4 | _WITH_VNNI["x86-64-v3+vnni"] | _WITH_VNNI["x86-64-v4+vnni"]
_DOTPROD = "dotprod"

_WASM = Target(
    "wasm32-unknown-unknown", "mvp", "+simd128,+bulk-memory,+nontrapping-fptoint,+sign-ext"
)
_TRIPLE = re.compile(
    r"(x86_64|aarch64|arm64)(-\w+)?-(linux(-gnu|-musl|-android\d*)?|windows(-msvc|-gnu)?"
    r"|(darwin|macosx?|freebsd)[\d.]*|ios[\d.]*(-simulator|-macabi)?|none(-elf)?)",
    re.ASCII,
)
"""Other environments have pointers of 32 bits, or make LLVM abort."""


def _level_of(host: Target, multiplies_bytes: bool) -> str:
    if host.is_arm:
        return _DOTPROD * (multiplies_bytes and host.has(_DOTPROD))
    levels = [x for x, flags in (_LEVELS | _WITH_VNNI).items() if all(map(host.has, flags))]
    return max(x for x in levels if multiplies_bytes or x in _LEVELS)


def library_target(name: str, host: Target, multiplies_bytes: bool = False) -> Target:
    """Of the host, only its level is used, and its dot instruction if the model has use for it."""
    levels = _LEVELS | _WITH_VNNI
    if name == "wasm32":
        return _WASM
    triple, _, level = str(name).partition(":")
    if name == "host":
        triple, level = host.triple, _level_of(host, multiplies_bytes)
    elif name in ("aarch64", f"aarch64+{_DOTPROD}"):
        triple, level = "aarch64-unknown-linux-gnu", name.partition("+")[2]
    elif name in levels:
        triple, level = "x86_64-unknown-linux-gnu" if host.is_arm else host.triple, name
    if found := _TRIPLE.fullmatch(triple):
        if not found[2]:
            triple = triple.replace("-", "-unknown-", 1)
        if found[1] != "x86_64" and level in ("", _DOTPROD):
            has_dot = bool(level) or found[3].startswith(("darwin", "macos"))  # every Mac has
            return Target(triple, "generic", "+neon" + f",+{_DOTPROD}" * has_dot)
        if found[1] == "x86_64" and (level := level or "x86-64-v3") in levels:
            features = ",".join(f"+{feature}" for feature in levels[level])
            return Target(triple, level.partition("+")[0], features)
    names = ", ".join(["host", *levels, "aarch64", f"aarch64+{_DOTPROD}", "wasm32"])
    raise UsageError(
        f"there is no target {name!r}; choose from {names}, or give a triple such as"
        " arm64-apple-macos11 or x86_64-pc-windows-msvc, or x86_64-apple-macos11:x86-64-v2"
    )


def baseline_attributes(target: Target) -> str:
    """For the functions that must run on any processor of the family."""
    plain = ' "target-cpu"="x86-64" "target-features"="+sse2"'
    return "nounwind" + plain * (target.cpu in _LEVELS)


def _machine_code(head: str, code: str) -> str:
    # As bytes, because llvmlite can assemble only for the processor that it runs on.
    prologue = f"prologue {llvm_bytes(bytes.fromhex(code))}"
    return f"define internal {head} naked noinline {prologue} {{\n  unreachable\n}}\n"


# push rbx; mov eax, edi; mov ecx, edx; cpuid; eax, ebx and ecx to [rsi]; pop rbx; ret
_CPUID = _machine_code(
    "x86_64_sysvcc void @cpuid(i32, ptr, i32)", "53 89f8 89d1 0fa2 8906 895e04 894e08 5b c3"
)
# xor ecx, ecx; xgetbv; ret
_XGETBV = _machine_code("x86_64_sysvcc i32 @xgetbv()", "31c9 0f01d0 c3")
_AT_HWCAP, _HWCAP_ASIMDDP = 16, 1 << 20


def define_processor_check(declarations: set[str], target: Target) -> str:
    """`i1 @fits()`. Every AArch64 has NEON, and WebAssembly is checked when it is loaded."""
    code, flags = Builder(declarations), [flag for name, flag in _FLAGS.items() if target.has(name)]
    has_avx = bool(flags) and target.has("avx")
    flags += [_SAVES_VECTORS] * has_avx
    registers = code.stack(3, "i32")

    def require(condition: Value) -> None:
        with code.when(condition ^ 1):
            code.leave(code.constant("i1", 0))

    def ask(leaf: int, subleaf: int = 0) -> list[Value]:
        code.write(f"call x86_64_sysvcc void @cpuid(i32 {leaf}, {registers}, i32 {subleaf})")
        return [registers.at(i, "i32").load("i32") for i in range(3)]

    for leaf, subleaf in sorted({(flag.leaf, flag.subleaf) for flag in flags}):
        require(ask(leaf & 0x80000000)[0].compare("uge", leaf))
        answer = ask(leaf, subleaf)
        for flag in (flag for flag in flags if (flag.leaf, flag.subleaf) == (leaf, subleaf)):
            require((answer[flag.register] & 1 << flag.bit).differs(0))
    if has_avx:  # the system must save the wide registers too
        saved = 0xE6 if target.has("avx512f") else 0x06
        require((code.effect("i32", 1, "call x86_64_sysvcc i32 @xgetbv()") & saved).equals(saved))
    if target.has(_DOTPROD) and "-linux" in target.triple:
        require((code.call("getauxval", "i64", [_AT_HWCAP]) & _HWCAP_ASIMDDP).differs(0))
    code.leave(code.constant("i1", 1))
    check = code.definition("internal i1 @fits", baseline_attributes(target))
    return "\n".join([*[_CPUID] * bool(flags), *[_XGETBV] * has_avx, check])
