"""Links an object file with a linker that is installed."""

from __future__ import annotations

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from verglas.errors import Error, UnsupportedError
from verglas.lowering.llvm.target import Target
from verglas.runtime.native.jit import host_target

_WASM_STACK = 1 << 20


def wasm_module(code: bytearray, exported: Sequence[str]) -> bytes:
    if not (linker := _lld("wasm-ld")):
        raise UnsupportedError("wasm32 needs wasm-ld: install lld, or the extra `verglas[link]`")
    # With the stack first, an overflow traps instead of reaching the weights.
    options = ["--no-entry", "--strip-all", "--stack-first", "-z", f"stack-size={_WASM_STACK}"]
    return _link([*linker, *options, *(f"--export={name}" for name in exported)], code)


def shared_linkers(name: str, target: Target) -> dict[str, Callable[[bytearray], bytes]]:
    """By the name of the shared library that it makes. A target may have none."""
    is_native = target.triple == host_target().triple and shutil.which("cc")
    if "-apple-" in target.triple and is_native:
        file = f"lib{name}.dylib"
        return {file: partial(_link, ["cc", "-dynamiclib", "-install_name", f"@rpath/{file}"])}
    if "-linux" not in target.triple:
        return {}
    file = f"lib{name}.so"
    if is_native:
        command = ["cc", "-shared", "-Xlinker", f"-soname={file}"]
        return {file: partial(_link, command, libraries=["-lm"])}
    linker = _lld("ld.lld")
    return {file: partial(_link, [*linker, "-shared", f"-soname={file}"])} if linker else {}


def _lld(flavour: str) -> list[str]:
    if path := shutil.which(flavour):
        return [path]
    # With -P, a folder named ziglang in the current one is not run.
    return [sys.executable, "-P", "-m", "ziglang", flavour] if find_spec("ziglang") else []


def _link(command: Sequence[str], code: bytearray, libraries: Sequence[str] = ()) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "model.o").write_bytes(code)
        command = [*command, "model.o", *libraries, "-o", "linked"]
        done = subprocess.run(command, cwd=folder, capture_output=True, errors="replace")
        if done.returncode:
            raise Error(f"{Path(command[0]).name} could not link: {done.stderr.strip()}")
        return Path(folder, "linked").read_bytes()
