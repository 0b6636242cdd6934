"""Live state, made from a program's symbols."""

from __future__ import annotations

from typing import Any

from xdsl.dialects.builtin import ModuleOp

from verglas.analysis.reshaping import reshaping_ops
from verglas.dialects import script
from verglas.dialects.literal_syntax import LiteralAttr
from verglas.dialects.literals import Dense, External, Lacking, Ref, View, is_table, map_leaves
from verglas.errors import FormatError
from verglas.operators.generators import ModuleGenerator, is_state
from verglas.operators.storage import fills_storage
from verglas.state.objects import Class, Instance

GENERATOR_STATE = Ref("<generator>")
"""How lowered code names the state of the module's generator, which is no symbol of the program."""


class Heap:
    """It takes over the storages' arrays, and running code writes to them."""

    def __init__(self, program: ModuleOp) -> None:
        ops = list(program.ops)
        self.classes = {op.symbol: Class(op) for op in ops if isinstance(op, script.ClassOp)}
        self.symbols: dict[str, Any] = {}
        self.generator = _generator_of(program)
        self.views: dict[View, Any] = {}
        reshaping = reshaping_ops(program)
        self.reshapes = bool(reshaping)
        self.resizes = any(op.call.operator.resizes for op in reshaping)
        """Then all of a storage is state, and not only what tensors cover of it."""
        # Everything exists before anything is filled, as references may form cycles.
        for op in ops:
            if isinstance(op, script.StorageOp):
                array = elements(op.value.data)
                has_neighbours = self.resizes and not fills_storage(array)  # as in a saved file
                self.symbols[op.symbol] = array.copy("K") if has_neighbours else array
            elif isinstance(op, script.ContainerOp):
                self.symbols[op.symbol] = type(op.value.data)()
            elif isinstance(op, script.ObjectOp):
                self.symbols[op.symbol] = Instance(self.classes[op.type.name])
        self.names = {id(value): name for name, value in self.symbols.items()}
        for op in ops:
            if isinstance(op, script.ContainerOp):
                container = self.symbols[op.symbol]
                fill = container.extend if isinstance(container, list) else container.update
                fill(self.value(op.value.data))
            elif isinstance(op, script.ObjectOp):
                instance = self.symbols[op.symbol]
                for slot in op.slots():
                    instance.slots[instance.cls.indices[slot.key]] = self.value(slot.value.data)
                    if isinstance(slot.value.data, Lacking):
                        instance.cls.lacking.add(slot.key)
                instance.cls.lacking |= instance.cls.fields.keys() - {x.key for x in op.slots()}

    def value(self, literal: Any) -> Any:
        return literal.copy() if is_table(literal) else map_leaves(self._leaf, literal)

    def _leaf(self, literal: Any) -> Any:
        match literal:
            case Ref() if literal is GENERATOR_STATE:
                return self.generator.state.numpy()
            case Ref(symbol):
                return self.symbols[symbol]
            case View():
                if literal not in self.views:
                    self.views[literal] = literal.within(self.symbols[literal.symbol])
                return self.views[literal]
            case Dense() | External():
                constant = elements(literal).view()
                constant.flags.writeable = False
                return constant
        return literal


def _generator_of(program: ModuleOp) -> ModuleGenerator:
    match program.attributes.get(script.GENERATOR):
        case None:
            return ModuleGenerator()
        case LiteralAttr(data=Dense() | External() as state) if is_state(elements(state)):
            return ModuleGenerator(elements(state))
    raise FormatError(f"{script.GENERATOR} is not the state of a generator")


def elements(literal: Dense | External) -> Any:
    if isinstance(literal, External):
        raise FormatError(f"the text does not hold the elements of tensor {literal.name!r}")
    return literal.array
