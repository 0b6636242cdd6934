"""`load`, `freeze`, `compile`, `grad`, `build`, `export` and `register_operator`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp

from verglas import forks
from verglas.building import build as build
from verglas.dialects.holding import Allocation, expect_to_go, restoring_once
from verglas.dialects.literal_syntax import LiteralAttr
from verglas.dialects.literals import Dense, is_table, leaves
from verglas.dialects.regions import ops_in
from verglas.dialects.script import ConstantOp, StorageOp
from verglas.differentiating import grad as grad
from verglas.errors import UsageError
from verglas.exporting import export as export
from verglas.headroom import headroom
from verglas.module import Memory, Module, module_of
from verglas.operators.custom import register_operator as register_operator
from verglas.quantized_tensor import QuantizedTensor as QuantizedTensor
from verglas.reading import Source, read
from verglas.transforms import PASSES


def load(source: Source) -> Module:
    """Read a TorchScript archive, or a module that `Module.save` wrote, from a path or a file."""
    with headroom():
        return module_of(read(source), memory=Memory.UNTOUCHED)


def freeze(
    model: Module,
    methods: Iterable[str] | None = None,
    preserve: Iterable[str] = (),
    strict: bool = False,
) -> Module:
    """A copy of the model in which all that its methods cannot change is constant.

    `methods` narrows what stays callable. `preserve` names attributes, such as `"decoder.gain"`,
    that stay readable and settable. With `strict`, reassigning an interface slot is an error.
    """
    options = {"methods": _optional_names(methods), "preserve": _names(preserve), "strict": strict}
    return _transformed(model, "script-freeze", options)


def compile(
    model: Module,
    backend: str = "native",
    methods: Iterable[str] | None = None,
    preserve: Iterable[str] = (),
    threads: int | None = None,
    fallback_ops: Iterable[str] = (),
    fallback_modules: Iterable[str] = (),
    min_block_size: int | None = None,
    require_full_compilation: bool = False,
    inputs: Mapping[str, Any] | None = None,
    dynamic: Mapping[str, Mapping[int | str, Iterable[int] | int]] | None = None,
    precision: str | None = None,
) -> Module:
    """A frozen copy whose segments a backend compiles when they are first called.

    `threads` bounds the threads of native code; by default large ops use every usable core.
    `fallback_ops` (`"aten::cat"`) and `fallback_modules` (a class name or an instance path) stay
    in the interpreter, as do segments of fewer than `min_block_size` ops.

    With `inputs` and `dynamic`, which mean what they do for `export`, all compiling happens now.

    `precision="int8"` trades accuracy for speed in large products. `"full"` takes that back.
    """
    if threads is not None and threads < 1:
        raise UsageError(f"threads must be at least 1, not {threads}")
    options = {
        "backend": backend,
        "min_block_size": min_block_size,
        "require_full_compilation": require_full_compilation,
        "methods": _optional_names(methods),
        "preserve": _names(preserve),
        "fallback_ops": _names(fallback_ops),
        "fallback_modules": _names(fallback_modules),
        "precision": precision,
    }
    compiled = _transformed(model, "script-compile", options, threads)
    if inputs is not None or dynamic is not None:
        from verglas.ahead import compile_ahead

        return compile_ahead(compiled, inputs or {}, dynamic or {})
    return compiled


def _transformed(
    model: Module, pipeline: str, options: Mapping[str, Any], threads: int | None = None
) -> Module:
    def transform(ir: ModuleOp) -> None:
        PASSES[pipeline]()(**options).apply(Context(), ir)

    if not isinstance(model, Module):
        raise UsageError(f"expected a module from verglas.load, not a {type(model).__name__}")
    with forks.new_lock(), headroom(), restoring_once():
        ir = Module._lend(model)
        lent = _allocations(ir)
        if options.get("backend") == "native":
            from verglas.ir_cache import remembered

            ir = remembered(ir, repr(options), transform)
        else:
            transform(ir)
        for op in ir.ops:
            # A constant may have been folded from the same memory, and callers can write to state.
            if isinstance(op, StorageOp):
                op.value = LiteralAttr(Dense(op.value.data.array.copy()))
        expect_to_go(x.kept for x in lent - _allocations(ir) if x.kept is not None)
        return module_of(ir, threads)


def _allocations(ir: ModuleOp) -> set[Allocation]:
    literals = (op.value.data for op in ops_in(ir) if isinstance(op, StorageOp | ConstantOp))
    found = (x for literal in literals if not is_table(literal) for x in leaves(literal))
    return {x.allocation for x in found if isinstance(x, Dense) and x.allocation}


def _names(names: Iterable[str]) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)


def _optional_names(names: Iterable[str] | None) -> tuple[str, ...] | None:
    return None if names is None else _names(names)
