"""Refreshes the generated parts of the docs. With `--check`, it only says whether they are current.

A generated part stands between `<!-- generated: NAME -->` and `<!-- end -->`. In the tutorial,
it is the output of each command in a console block.
"""

from __future__ import annotations

import argparse
import dataclasses
import difflib
import inspect
import io
import json
import os
import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

from xdsl.ir import Dialect, Operation
from xdsl.printer import Printer
from xdsl.traits import MemoryEffectKind, RecursiveMemoryEffect, get_effects

from verglas.dialects import lin, new_context, script
from verglas.dialects.parsing import LocatingParser
from verglas.operators import table
from verglas.operators.primitives.pointwise import FUNCTIONS
from verglas.transforms import PASSES

DOCS = Path(__file__).parent
EXAMPLES = DOCS.parent / "lit_tests" / "dialects"
EFFECTS = {
    MemoryEffectKind.READ: "reads",
    MemoryEffectKind.WRITE: "writes",
    MemoryEffectKind.ALLOC: "allocates",
}
CATEGORIES = {"b": "bool", "i": "integer", "f": "float", "c": "complex"}


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(
        "| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines
    )


def code_list(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def documentation(definition: object) -> str:
    if not definition.__doc__:
        sys.exit(f"{definition} has no docstring")
    return inspect.cleandoc(definition.__doc__)


def text_of(op: Operation) -> str:
    stream = io.StringIO()
    Printer(stream).print_op(op)
    return stream.getvalue()


def effects(op: Operation) -> str:
    if op.has_trait(RecursiveMemoryEffect):
        return "those of its regions"
    if (declared := get_effects(op)) is None:
        return "any"
    kinds = {effect.kind for effect in declared}
    return ", ".join(word for kind, word in EFFECTS.items() if kind in kinds) or "none"


def ops(dialect: Dialect) -> Iterator[str]:
    """Each example is the op's longest use in the dialect's round-trip test."""
    path = EXAMPLES / f"{dialect.name}.mlir"
    used = list(LocatingParser(new_context(), path.read_text(), path.name).parse_module().walk())
    for kind in dialect.operations:
        example = max((op for op in used if type(op) is kind), key=lambda op: len(text_of(op)))
        is_code = any(parent.name == "func.func" for parent in used if parent.is_ancestor(example))
        yield f"### `{kind.name}`"
        described = kind.PRIMITIVE if issubclass(kind, lin.PrimitiveOp) else kind
        yield documentation(described) + f"\nEffects: {effects(example)}." * is_code
        yield f"```mlir\n{text_of(example)}\n```"


def functions() -> Iterator[str]:
    groups = defaultdict(list)
    for name, function in FUNCTIONS.items():
        elements = ", ".join(CATEGORIES[initial] for initial in function.categories)
        groups[str(function.arity), elements].append(name)
    rows = ([code_list(names), *group] for group, names in sorted(groups.items()))
    yield markdown_table(["`function`", "Operands", "Elements"], rows)


def spelled(default: object) -> str:
    """As a pipeline would give it."""
    return "" if default in (None, ()) else f"`{json.dumps(default)}`"


def passes() -> Iterator[str]:
    for name, load in PASSES.items():
        yield f"### `{name}`"
        yield documentation(load())
        if options := [field for field in dataclasses.fields(load()) if field.name != "name"]:
            rows = ([f"`{o.name}`", f"`{o.type}`", spelled(o.default)] for o in options)
            yield markdown_table(["Option", "Type", "Default"], rows)


def operators() -> Iterator[str]:
    names, rows = table.names(), []
    in_place = {name: f"{name}_" for name in names if f"{name}_" in names}
    in_place |= {name: name.replace("::__", "::__i") for name in names if name.endswith("__")}
    for name in (name for name in names if name not in in_place.values()):
        overloads = table.overloads(name)
        always = all(overload.native for overload in overloads)
        ever = any(overload.native for overload in overloads)
        firsts = {o.schema.parameters[0].type for o in overloads if o.schema.parameters}
        kinds = {"any" if t.kind == "variable" else t.kind for f in firsts for t in f.members}
        rows.append(
            [
                f"`{name.removeprefix('aten::')}`",
                "yes" if always else "partly" if ever else "no",
                "yes" * (in_place.get(name) in names),
                ", ".join(sorted(kinds)),
            ]
        )
    native = sum(row[1] == "yes" for row in rows)
    yield f"There are {len(rows)} operators, of which {native} are always native."
    yield markdown_table(["Operator", "Native", "In place", "First argument"], rows)


PARTS = {
    "script ops": partial(ops, script.Script),
    "lin ops": partial(ops, lin.Lin),
    "functions": functions,
    "passes": passes,
    "operators": operators,
}


def with_parts(page: str) -> str:
    def part(found: re.Match[str]) -> str:
        return "\n\n".join([found[1], *PARTS[found[2]](), "<!-- end -->"])

    return re.sub(r"(<!-- generated: (.*?) -->).*?<!-- end -->", part, page, flags=re.DOTALL)


def with_outputs(page: str) -> str:
    """Runs the commands in one shell, in a folder with the files that the page's blocks name."""
    consoles = re.compile(r"^```console\n(.*?)^```", re.DOTALL | re.MULTILINE)
    lines = ["set -eo pipefail"]
    for block in consoles.findall(page):
        for command in re.findall(r"^\$ (.*)", block, re.MULTILINE):
            lines += [f"cat <<'END'\n$ {command}\nEND", command]
        lines.append(r"printf '\0'")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    with tempfile.TemporaryDirectory() as folder:
        for text, name in re.findall(r"^```mlir\n(// (\w+\.mlir)\n.*?)^```", page, re.S | re.M):
            Path(folder, name).write_text(text)
        Path(folder, "commands.sh").write_text("\n".join(lines))
        environment = os.environ | {"PATH": path}
        printed = subprocess.check_output(["bash", "commands.sh"], cwd=folder, env=environment)
    outputs = iter(printed.decode().split("\0"))
    return consoles.sub(lambda _: f"```console\n{next(outputs)}```", page)


PAGES = {"ir-reference.md": with_parts, "operators.md": with_parts, "tutorial.md": with_outputs}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true")
    parser.add_argument("pages", nargs="*", default=list(PAGES))
    arguments = parser.parse_args()
    for name in arguments.pages:
        old = (DOCS / name).read_text(encoding="utf-8")
        new = PAGES[name](old)
        if not arguments.check:
            (DOCS / name).write_text(new, encoding="utf-8")
        elif new != old:
            sys.stderr.writelines(difflib.unified_diff(old.splitlines(True), new.splitlines(True)))
            sys.exit(f"docs/{name} is out of date; run python docs/generate.py")


if __name__ == "__main__":
    main()
