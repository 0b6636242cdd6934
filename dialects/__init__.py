"""The script, aten and lin dialects: ops, types, verifiers and syntax."""

from collections.abc import Callable
from importlib import import_module

from xdsl.context import Context
from xdsl.ir import Dialect


def _lazily(module: str, name: str) -> Callable[[], Dialect]:
    def load() -> Dialect:
        found = getattr(import_module(module), name)
        return found if isinstance(found, Dialect) else found()

    return load


DIALECTS = {
    "script": _lazily("verglas.dialects.script", "Script"),
    "aten": _lazily("verglas.dialects.aten", "dialect"),
    "lin": _lazily("verglas.dialects.lin", "Lin"),
}

# xDSL's own, with the ops that it lacks.
COMPLETED = {
    name: _lazily("verglas.dialects.upstream", attribute)
    for name, attribute in {
        "linalg": "Linalg",
        "ml_program": "MLProgram",
        "arith": "Arith",
        "tensor": "Tensor",
    }.items()
}


def new_context() -> Context:
    """A context that reads our dialects and xDSL's own."""
    from xdsl.dialects import get_all_dialects

    context = Context()
    for name, load in {**get_all_dialects(), **DIALECTS, **COMPLETED}.items():
        context.register_dialect(name, load)
    return context
