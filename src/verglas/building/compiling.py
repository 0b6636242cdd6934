"""From a module's IR to the contents of a library's files."""

from __future__ import annotations

from pathlib import Path

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp

from verglas.building.linkers import shared_linkers, wasm_module
from verglas.building.sizing import measured_size
from verglas.dialects import script
from verglas.errors import UnsupportedError, UsageError
from verglas.examples import Dynamic, Inputs, check_examples, methods_of
from verglas.lowering.boundary import Argument
from verglas.lowering.library.header import header
from verglas.lowering.library.library import Example, Library
from verglas.lowering.library.targets import library_target
from verglas.lowering.llvm.products import multiplies_bytes
from verglas.lowering.methods.exploring import Method
from verglas.lowering.methods.linking import link
from verglas.lowering.methods.states import name_of, within
from verglas.runtime.native.jit import host_target, prepared_module, target_machine
from verglas.runtime.program import Program
from verglas.transforms.compile import set_precision
from verglas.transforms.freeze import Freeze
from verglas.transforms.lin_narrow import narrow


def library_files(
    ir: ModuleOp,
    name: str,
    inputs: Inputs,
    dynamic: Dynamic,
    target_name: str,
    threads: int,
    precision: str | None,
) -> dict[str, bytes | bytearray]:
    check_examples(inputs, dynamic)
    set_precision(ir, precision)
    Freeze(methods=tuple(inputs)).apply(Context(), ir)
    program = Program.of(ir)
    methods = methods_of(program, inputs, dynamic)
    linked = link(ir, program.heap, methods, "build")
    functions = [method.function for method in linked.methods.values()]
    for function in functions if script.INT8 in ir.attributes else ():
        narrow(function)
    target = library_target(target_name, host_target(), any(map(multiplies_bytes, functions)))
    library = Library(name, linked, target, threads)
    examples: dict[str, Example] = {}
    fixed: dict[str, dict[str, object]] = {}
    for method in methods:
        examples[method.name], fixed[method.name] = _split(method)
    fixed_size = library.fixed_size(examples)
    size = fixed_size or measured_size(library, examples)
    if target.is_wasm and size + library.weights.size >= 2**31:
        raise UnsupportedError("the model needs more memory than wasm32 has")

    reloc = "static" if target.is_wasm else "pic"
    machine = target_machine(target, jit=False, codemodel="small", reloc=reloc)
    content = machine.emit_object(prepared_module(library.text(target, size), machine))
    code = library.weights.filled(content)
    declared = header(library.interface, target, fixed, may_grow=fixed_size is None).encode()
    if target.is_wasm:
        return {f"{name}.h": declared, f"{name}.wasm": wasm_module(code, library.exported)}
    shared = {file: linker(code) for file, linker in shared_linkers(name, target).items()}
    return {f"{name}.h": declared, f"{name}.o": code, **shared}


def check_no_leftovers(stem: Path, target_name: str) -> None:
    """Code of an earlier build that this one does not replace would still link with its header."""
    name, target = stem.name, library_target(target_name, host_target())
    written = [f"{name}.wasm"] if target.is_wasm else [f"{name}.o", *shared_linkers(name, target)]
    possible = (f"{name}.o", f"lib{name}.so", f"lib{name}.dylib", f"{name}.wasm")
    others = [stem.with_name(file) for file in possible if file not in written]
    if left := [str(path) for path in others if path.exists()]:
        raise UsageError(
            f"a build for {target_name} would leave older code beside the new {name}.h: "
            f"remove {' and '.join(left)}, or build to another path"
        )


def _split(method: Method) -> tuple[Example, dict[str, object]]:
    """The examples of what is passed, and by name what is fixed."""
    passed, fixed = [], {}
    for position, (name, example) in enumerate(
        zip(method.parameters, method.examples, strict=True)
    ):
        for place, value in within(Argument(position), example):
            if isinstance(value, np.ndarray) or (place, None) in method.dynamic:
                passed.append(value)
            elif not isinstance(value, list | tuple | dict):
                fixed[name + name_of(place).removeprefix(str(position))] = value
    return passed, fixed
