"""The mutants of a file, each of which can replace its function in a running process."""

import __future__

import ast
import importlib
import inspect
from dataclasses import dataclass
from pathlib import Path

import libcst
from mutmut.mutation.file_mutation import Mutation, create_mutations, deep_replace

from tests.mutants.conditions import dropped_conditions


@dataclass
class Mutant:
    path: Path
    mutation: Mutation
    owner: str | None
    """The class, if the function is a method."""
    identity: str
    """It lasts for as long as the function's text does."""
    lines: range
    """Of the statement that it changes."""
    drops_condition: bool

    @property
    def function(self) -> libcst.FunctionDef:
        return self.mutation.contained_by_top_level_function

    def __str__(self) -> str:
        old, new = (
            " ".join(_code(node).split())
            for node in (self.mutation.original_node, self.mutation.mutated_node)
        )
        return f"{self.path}:{self.mutation.source_span.start_line}: {old}  ->  {new}"

    def install(self) -> None:
        """Swaps the code inside the function object, which tables and importers hold too."""
        module, name = module_of(self.path), self.function.name.value
        mutation = self.mutation
        source = _code(deep_replace(self.function, mutation.original_node, mutation.mutated_node))
        tree = ast.parse("class Holder: pass")  # in which `super()` compiles
        tree.body[0].body = ast.parse(source).body
        names = dict(vars(module))
        exec(compile(tree, "<mutant>", "exec", __future__.annotations.compiler_flag), names)
        owner = getattr(module, self.owner) if self.owner else module
        old, new = (inspect.unwrap(vars(holder)[name]) for holder in (owner, names["Holder"]))
        old.__code__ = new.__code__
        old.__defaults__, old.__kwdefaults__ = new.__defaults__, new.__kwdefaults__


def module_of(path: Path):
    parts = path.with_suffix("").parts
    return importlib.import_module(".".join(["verglas", *parts]).removesuffix(".__init__"))


def _code(node: libcst.CSTNode) -> str:
    return libcst.Module([]).code_for_node(node)


def mutants_of(path: Path) -> list[Mutant]:
    source = path.read_text()
    module, mutations, *_ = create_mutations(str(path), source)
    dropped = [*dropped_conditions(module)]
    classes = [node for node in module.body if isinstance(node, libcst.ClassDef)]
    owners = {member: cls.name.value for cls in classes for member in cls.body.body}
    statements = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.stmt)]
    spans = [range(node.lineno, node.end_lineno + 1) for node in statements]
    by_function = {}
    for mutation in mutations + dropped:
        by_function.setdefault(mutation.contained_by_top_level_function, []).append(mutation)
    found = []
    for function, inside in by_function.items():
        if isinstance(function, libcst.FunctionDef):  # like mutmut, nothing that an import runs
            text, owner = _code(function), owners.get(function)
            for number, mutation in enumerate(inside):
                line = mutation.source_span.start_line
                lines = min((span for span in spans if line in span), key=len)
                identity = f"{path} {owner} {number} {text}"
                found.append(Mutant(path, mutation, owner, identity, lines, mutation in dropped))
    return found
