"""Compiles the text of an LLVM module and loads it into this process."""

from __future__ import annotations

import re
from functools import cache
from typing import Any

import llvmlite.binding as llvm

from verglas.lowering.llvm.target import Target
from verglas.runtime.native.cache import cached
from verglas.runtime.native.cpython import address_of

_OPTIONS = {"opt": 2, "reloc": "pic", "codemodel": "jitdefault"}
"""The small code model needs code, data and the C library within 2 GiB, which nothing ensures."""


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


class Loaded:
    """An object file's machine code, which stays loaded for as long as this lives."""

    def __init__(self, content: bytes, machine: Any) -> None:
        # In the global context: the cycle collector could free a private one before the engine.
        empty = llvm.parse_assembly("")
        # llvmlite's memory manager keeps sections close, as AArch64's relative addresses need.
        self._engine = llvm.create_mcjit_compiler(empty, machine, use_lmm=True)
        self._engine.add_object_file(llvm.ObjectFileRef.from_data(content))
        self._engine.finalize_object()

    def address(self, name: str) -> int:
        address: int = self._engine.get_global_value_address(name)
        return address


class Library(Loaded):
    def __init__(self, text: str, target: Target) -> None:
        machine = target_machine(target)
        key = f"{target} {_OPTIONS} {llvm.llvm_version_info}\n{text}"
        content = cached(key, lambda: machine.emit_object(prepared_module(text, machine)))
        for name in re.findall(r"^declare .* @(Py\w+)\(", text, re.MULTILINE):
            llvm.add_symbol(name, address_of(name))
        super().__init__(content, machine)
