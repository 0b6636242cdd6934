"""`verglas inspect`."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Iterator
from typing import Annotated, Any

import typer

import verglas
from verglas.cli import options, progress


def inspect(
    model: options.Model,
    partition: Annotated[
        bool, typer.Option("--partition", help="Show the segments, and why other ops fall back.")
    ] = False,
    dot: Annotated[bool, typer.Option("--dot", help="Draw the partition, for Graphviz.")] = False,
    backend: options.Backend = "native",
    methods: options.Methods = None,
    fallback_ops: options.FallbackOps = None,
    fallback_modules: options.FallbackModules = None,
    min_block_size: options.MinBlockSize = None,
    require_full_compilation: options.RequireFull = False,
    as_json: options.Json = False,
) -> None:
    """Show a model's modules, state, methods and unsupported operators, or its partition.

    \b
    Examples:
      verglas inspect vad.jit
      verglas inspect vad.jit --partition --fallback-op aten::cat
      verglas inspect vad.jit --dot | dot -Tsvg > vad.svg
    """
    module = progress.load(model)
    partitioning = (fallback_ops, fallback_modules, min_block_size, require_full_compilation)
    if not (partition or dot or any(partitioning)):
        report = _report(module, methods)
        print(
            json.dumps(report, indent=2) if as_json else "\n".join(map(_printable, _lines(report)))
        )
        return
    compiled = progress.compile(
        module,
        backend,
        methods,
        fallback_ops=fallback_ops or (),
        fallback_modules=fallback_modules or (),
        min_block_size=min_block_size,
        require_full_compilation=require_full_compilation,
    )
    explanation = verglas.Module.explain(compiled)
    if dot:
        print(explanation.to_dot())
    elif as_json:
        print(json.dumps(dataclasses.asdict(explanation), indent=2))
    else:
        print("\n".join(map(_printable, str(explanation).splitlines())))


def _report(module: verglas.Module, methods: list[str] | None) -> dict[str, Any]:
    from verglas.entry import missing_features

    api, missing = verglas.Module, missing_features(module._program)
    try:
        mutable = api.explain(verglas.freeze(module, methods)).state
    except verglas.UnsupportedError as error:
        mutable, missing = {}, [*missing, f"freezing: {error}"]
    return {
        "modules": [_describe(name, inner) for name, inner in api.named_modules(module)],
        "methods": [str(signature) for signature in api.signatures(module).values()],
        "mutable": mutable,
        "unsupported": missing,
    }


def _describe(path: str, module: verglas.Module) -> dict[str, Any]:
    instance = module._instance
    assert instance is not None
    slots = [
        {
            "name": field.key,
            "kind": field.kind.data,
            "type": f"{value.dtype}{list(value.shape)}"
            if hasattr(value, "shape")
            else str(field.type),
        }
        for field, value in instance.items()
        if value is not None and not (isinstance(value, type(instance)) and value.cls.op.module)
    ]
    return {"path": path, "class": instance.cls.op.symbol.rpartition(".")[2], "slots": slots}


def _lines(report: dict[str, Any]) -> Iterator[str]:
    for module in report["modules"]:
        path = module["path"]
        indent = "  " * (path.count(".") + bool(path))
        yield f"{indent}{path.rpartition('.')[2] or 'model'}: {module['class']}"
        for slot in module["slots"]:
            name = f"{path}.{slot['name']}".lstrip(".")
            note = ", mutable" * (name in report["mutable"])
            if slot["name"] != "training" or note:
                yield f"{indent}  {slot['name']}: {slot['type']} ({slot['kind']}{note})"
    mutable = [f"{name}: {why}" for name, why in report["mutable"].items()]
    sections = {"Methods": report["methods"], "Mutable state": mutable}
    for title, items in {**sections, "Unsupported": report["unsupported"]}.items():
        yield from ["", f"{title}:", *(f"  {item}" for item in items or ["none"])]


def _printable(line: str) -> str:
    """Names come from the model, and must not drive the terminal."""
    return line if line.isprintable() else repr(line)[1:-1]
