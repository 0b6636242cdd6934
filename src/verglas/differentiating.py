"""`verglas.grad`: a module whose method also returns derivatives."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp, StringAttr, UnitAttr
from xdsl.ir import Block, Operation, Region, SSAValue

from verglas.dialects import script
from verglas.dialects.aten import AtenOp
from verglas.dialects.literal_syntax import LiteralAttr
from verglas.dialects.literals import Ref
from verglas.dialects.types import ir_type, type_of
from verglas.entry import Signature
from verglas.errors import UsageError, unknown_name
from verglas.frontend.autograd import enable_from_outside
from verglas.headroom import headroom
from verglas.module import Module, module_of
from verglas.operators import types
from verglas.operators.types import Type


def grad(
    model: Module, method: str = "forward", wrt: int | str | Iterable[int | str] = 0
) -> Module:
    """A copy of the model whose method also returns the derivatives of its summed first result.

    `wrt` names tensor arguments, by position or by name, and `"data.coord"` names a dict's item.
    The method gives a tuple: what it gave before, or the items of that, and then each derivative.
    """
    if not isinstance(model, Module):
        raise UsageError(f"expected a module from verglas.load, not a {type(model).__name__}")
    names = [wrt] if isinstance(wrt, str) or not isinstance(wrt, Iterable) else list(wrt)
    if not names:
        raise UsageError("`wrt` must name at least one argument")
    with headroom():
        program = Module.to_ir(model)
        if script.is_frozen(program):
            raise UsageError(
                "freezing drops `no_grad` blocks, so call `grad` first, and freeze or compile that"
            )
        callees = {callee.name: callee for callee in script.entry_points(program)}
        if method not in callees:
            raise unknown_name("method", method, callees)
        enable_from_outside(program)
        for name in (method, "__call__") if method == "forward" else (method,):  # with its hooks
            if name in callees:
                _wrap(program, callees[name], names)
        return module_of(program)


def _wrap(program: ModuleOp, callee: script.Callee, wrt: Sequence[int | str]) -> None:
    """Puts a public function in the callee's place. The model's own calls still reach the old."""
    signature, old = Signature.of(callee), callee.function
    body = _Body(Block(arg_types=[x.type for x in old.args[callee.is_method :]]))
    arguments: list[SSAValue] = list(body.block.args)
    inputs: dict[tuple[int, str | None], SSAValue] = {}
    places = [_place_of(signature, name) for name in wrt]
    for position, key in dict.fromkeys(places):
        if key is None:
            x = arguments[position] = body.aten("aten::detach", arguments[position])
        else:
            item = arguments[position], body.constant(key, types.STR)
            x = body.aten("aten::detach", body.aten("aten::__getitem__", *item))
            body.add(AtenOp.of("aten::_set_item", [*item, x]))
        inputs[position, key] = body.aten("autograd::requires_grad_", x)
    if callee.is_method and (root := script.find_root(program)):
        arguments.insert(0, body.constant(Ref(root.symbol), root.type))
        method = next(method for method in root.cls.methods() if method.key == callee.name)
        method.private, method.parameters, method.defaults = UnitAttr(), None, None
    old.sym_visibility = StringAttr("private")
    results = body.add(func.CallOp(old.sym_name.data, arguments, old.function_type.outputs.data))
    if len(results) == 1 and (type_ := type_of(results[0])).kind == "tuple":
        results = body.unpacked(results[0], type_.args)
    tensors = types.list_of(types.TENSOR)
    (listed,) = body.made(script.ListOp, [inputs[place] for place in places], [tensors])
    found = body.aten("autograd::derivatives", body.first_tensor(results, signature), listed)
    items = [*results, *body.unpacked(found, [types.TENSOR] * len(places))]
    (result,) = body.made(script.TupleOp, items, [types.tuple_of(*map(type_of, items))])
    body.add(func.ReturnOp(result))
    symbol = script.SymbolNames(program).fresh(callee.name)
    new = func.FuncOp(symbol, (body.block.arg_types, [result.type]), Region(body.block))
    described = (callee.name, list(signature.parameters), callee.defaults)
    new.attributes[script.SIGNATURE] = LiteralAttr(described)
    program.body.block.add_op(new)


def _place_of(signature: Signature, name: int | str) -> tuple[int, str | None]:
    """The position of an argument, and the key within it."""
    parameters = list(signature.parameters)
    parameter, dot, key = name.partition(".") if isinstance(name, str) else ("", "", "")
    if type(name) is int and 0 <= name < len(parameters):
        parameter = parameters[name]
    if parameter not in parameters:
        raise UsageError(f"{signature} has no argument {name!r}")
    position = parameters.index(parameter)
    wanted = types.dict_of(types.STR, types.TENSOR) if dot else types.TENSOR
    if signature.types[position] != wanted:
        raise UsageError(
            f"cannot differentiate {signature} by {name!r}: name a tensor argument, or an item of "
            f"a dict of tensors as in '{parameter}.key'"
        )
    return position, key if dot else None


class _Body:
    def __init__(self, block: Block) -> None:
        self.block = block

    def add(self, op: Operation) -> Sequence[SSAValue]:
        self.block.add_op(op)
        return op.results

    def made(
        self, kind: type[Operation], operands: Sequence[SSAValue], results: Sequence[Type]
    ) -> Sequence[SSAValue]:
        return self.add(kind.create(operands=operands, result_types=[*map(ir_type, results)]))

    def unpacked(self, container: SSAValue, items: Sequence[Type]) -> Sequence[SSAValue]:
        return self.made(script.UnpackOp, [container], items)

    def aten(self, name: str, *operands: SSAValue) -> SSAValue:
        return self.add(AtenOp.of(name, operands))[0]

    def constant(self, literal: Any, type_: Type) -> SSAValue:
        return self.add(script.ConstantOp.of(literal, type_))[0]

    def first_tensor(self, results: Sequence[SSAValue], signature: Signature) -> SSAValue:
        first = results[0] if results else None
        if first is not None and type_of(first).kind == "dict":
            first = self.aten("aten::values", first)
        if first is not None and type_of(first).kind == "list":
            first = self.aten("aten::__getitem__", first, self.constant(0, types.INT))
        if first is None or type_of(first) != types.TENSOR:
            raise UsageError(f"the first result of {signature} is not a tensor")
        return first
