"""Compiles the text of an LLVM module and loads it into this process."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import cache
from typing import Any

import llvmlite.binding as llvm

from verglas.lowering.llvm.target import Target
from verglas.runtime.native.cache import cached
from verglas.runtime.native.cpython import address_of

_OPTIONS = {"opt": 2, "reloc": "pic", "codemodel": "jitdefault"}
"""The small code model needs code, data and the C library within 2 GiB, which nothing ensures."""

Imports = Mapping[str, tuple["Loaded", str]]
"""For each function that code only declares: what defines it, and under which name."""


@cache
def host_target() -> Target:
    features = llvm.get_host_cpu_features().flatten()
    return Target(llvm.get_process_triple(), llvm.get_host_cpu_name(), features)


def target_machine(target: Target, **options: object) -> Any:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    return llvm.Target.from_triple(target.triple).create_target_machine(
        target.cpu, target.features, **{"jit": True, **_OPTIONS, **options}
    )


def prepared_module(text: str, machine: Any) -> Any:
    """The module, ready for code generation: its loops are already vectorized and hoisted."""
    module = llvm.parse_assembly(text, llvm.create_context())
    module.data_layout = str(machine.target_data)
    module.verify()
    passes = llvm.create_new_module_pass_manager()
    passes.add_sroa_pass()
    passes.add_simplify_cfg_pass()
    passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))
    return module


def loadable(text: str, machine: Any) -> bytes:
    """An object file for `Loaded`."""
    # llvmlite aborts if it has reserved no writable memory to put an empty offset table in.
    module = prepared_module(f"{text}\n@.writable = global i8 0\n", machine)
    content: bytes = machine.emit_object(module)
    return content


class Loaded:
    """An object file's machine code, which stays loaded for as long as this lives."""

    def __init__(self, content: bytes, machine: Any, imports: Imports | None = None) -> None:
        self._imports = imports = imports or {}  # keeps their code loaded
        # In the global context: the cycle collector could free a private one before the engine.
        declared = llvm.parse_assembly("\n".join(f"declare void @{name}()" for name in imports))
        # llvmlite's memory manager keeps sections close, as AArch64's relative addresses need.
        self._engine = llvm.create_mcjit_compiler(declared, machine, use_lmm=True)
        for name, (owner, symbol) in imports.items():
            self._engine.add_global_mapping(declared.get_function(name), owner.address(symbol))
        self._engine.add_object_file(llvm.ObjectFileRef.from_data(content))
        self._engine.finalize_object()

    def address(self, name: str) -> int:
        address: int = self._engine.get_global_value_address(name)
        return address


class Library(Loaded):
    def __init__(
        self, text: str, target: Target, imports: Imports | None = None, **options: object
    ) -> None:
        machine = target_machine(target, **options)
        key = f"{target} {_OPTIONS | options} {llvm.llvm_version_info}\n{text}"
        content = cached(key, lambda: loadable(text, machine))
        for name in re.findall(r"^declare .* @(Py\w+)\(", text, re.MULTILINE):
            llvm.add_symbol(name, address_of(name))
        super().__init__(content, machine, imports)
