"""One overload of an operator, and the conventions for calling it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from verglas.errors import ProgramError
from verglas.operators import dtypes, quantized, types
from verglas.operators.layout import Order, Rule, elementwise_order
from verglas.operators.outs import out_names
from verglas.operators.quantized import Quantized, holds_quantized
from verglas.operators.schema import Alias, Parameter, Schema
from verglas.operators.tensor import Tensor, cast

FAILURES = (ArithmeticError, LookupError, ValueError, MemoryError)
"""What Python and numpy raise where TorchScript raises too."""
_QUANTIZED = ("quantized::", "_quantized::", "aten::quantize", "aten::_quantize", "aten::fbgemm")


@dataclass(frozen=True, eq=False)
class Operator:
    schema: Schema
    function: Callable[..., Any]
    """Takes every argument by position, in the schema's order."""
    native: bool = True
    """Whether it can be lowered, because it needs no tensor's elements until run time."""
    reads_only_metadata: bool = False
    """Whether, like `size` and unlike `item`, it gives the same after any write to the elements."""
    pointwise: bool = False
    """Whether results take the memory order of the arguments instead of being contiguous."""
    order: Rule | tuple[Rule, ...] | None = None
    """Any other rule of `layout` for the results' memory order: one for all, or one for each."""
    lays_out: bool = False
    """Whether the function itself gives results their memory order, and copies where it must."""
    sees_strides: bool = False
    """Whether the value of a result depends on how the arguments lie in memory."""
    widen: bool = False
    """Whether 16-bit floats are computed in float32 and rounded once."""
    effect: bool = False
    """Whether it draws random numbers or prints, and so is never folded, merged or dropped."""
    autograd: bool = False
    """Whether it uses the state of autograd, and so keeps its place among the ops around it."""
    effects_if: str | None = None
    """A parameter that, when false or zero, turns off `effect` and the schema's writes."""
    reshapes: bool = False
    """Whether it may change the shape or the storage of a tensor that it writes."""
    resizes: bool = False
    """Whether that may uncover more of the storage, or make it grow. `out=` implies both."""
    adopts: str | None = None
    """The parameter whose storage the first argument has afterwards."""
    operands: tuple[str, ...] = ()
    """The parameters in which a number may be a weak 0-d tensor, so that it can vary for free.

    A `Scalar` need not be named if another of the function's schemas has a `Tensor` in its place.
    """
    takes_tensors_for: frozenset[int] = frozenset()
    """The positions of both kinds."""
    quantized: tuple[int, ...] | None = None
    """If it is made for quantized tensors, or gives them: the positions that must hold such."""
    functional: Operator | None = None
    """Of a derived in-place or `out=` form: the overload that computes what it writes."""

    def __post_init__(self) -> None:
        outs = (p for p in self.schema.parameters if p.keyword_only and p.type == types.TENSOR)
        if any(p.written and p.name != "generator" for p in outs):
            vars(self).update(reshapes=True, resizes=True)

    @cached_property
    def tensor_parameters(self) -> tuple[int, ...]:
        parameters = enumerate(self.schema.parameters)
        return tuple(i for i, parameter in parameters if types.holds_tensors(parameter.type))

    @cached_property
    def gives_tensors(self) -> bool:
        return any(types.holds_tensors(result.type) for result in self.schema.results)

    @cached_property
    def has_derivative(self) -> bool:
        """Rounding to integers would give a slope that looks like one, and is not."""
        return not self.schema.name.startswith(_QUANTIZED)

    @cached_property
    def is_view(self) -> bool:
        """Whether a result may be an argument, or part of one, that is not written."""
        results = self.schema.results
        return any(result.aliases for result in results) and not any(r.written for r in results)

    @cached_property
    def passes_order(self) -> bool:
        """Whether the memory order of a new result may depend on that of the arguments."""
        return bool(self.pointwise or self.order or self.lays_out)

    @cached_property
    def _takes_number_operand(self) -> bool:
        """Torch makes a 0-d tensor of the 2 in `x * 2`, but not of the bound in `x.clamp(2)`."""
        return any(p.name == "other" and p.type != types.TENSOR for p in self.schema.parameters)

    def apply(self, *arguments: Any) -> Any:
        """Call with `Tensor`s. Results are laid out, and alias arguments, as in torch."""
        positions = self.tensor_parameters
        if self.quantized is not None or any(holds_quantized(arguments[i]) for i in positions):
            return self._apply_quantized(arguments)
        if self.lays_out or not self.gives_tensors:
            return self.function(*arguments)
        inputs = [x for i in self.tensor_parameters for x in tensors_in(arguments[i])]
        return self._settled(arguments, inputs)

    def _settled(self, arguments: Sequence[Any], inputs: list[Tensor]) -> Any:
        value = self.compute(arguments, inputs)
        if isinstance(value, Tensor):
            return self._own(0, value, arguments, inputs, inputs)
        taken = list(inputs)

        def settle(position: int, result: Any) -> Any:
            def own(x: Tensor) -> Tensor:
                taken.append(self._own(position, x, arguments, inputs, taken))
                return taken[-1]

            return map_tensors(own, result)

        count = len(self.schema.results)
        return settle(0, value) if count == 1 else (*map(settle, range(count), value),)

    def _apply_quantized(self, arguments: Sequence[Any]) -> Any:
        given = quantized.map_stored(Quantized, arguments)
        plain = map_tensors(lambda x: x.values, given, Quantized)
        overload = quantized.adapted(self, given)
        value = overload.function(*given)
        inputs = [x for i in self.tensor_parameters for x in tensors_in(plain[i])]
        taken = list(inputs)

        def own(position: int, x: Tensor | Quantized) -> Any:
            if isinstance(x, Tensor):
                x = x if self.lays_out else overload._own(position, x, plain, inputs, taken)
                taken.append(x)
                return x
            values = own(position, x.values)
            if self.schema.results[position].written or any(values is y for y in inputs):
                return x.stored()
            # As in torch, even a view has a scale and a zero point of its own.
            return Quantized(values, x.scale.copy(), x.zero.copy(), x.axis).stored()

        def settle(position: int, result: Any) -> Any:
            return map_tensors(partial(own, position), result, Tensor | Quantized)

        count = len(self.schema.results)
        if not self.gives_tensors:
            return value
        return settle(0, value) if count == 1 else (*map(settle, range(count), value),)

    def _own(
        self,
        position: int,
        x: Tensor,
        arguments: Sequence[Any],
        inputs: list[Tensor],
        taken: list[Tensor],
    ) -> Tensor:
        declared = self.schema.results[position]
        for source in inputs if declared.aliases else ():
            if x is source or declared.written or x.shares_memory(source):
                return x
        return x.owned(self._order(position, x, arguments, inputs), taken)

    def _order(
        self, position: int, x: Tensor, arguments: Sequence[Any], inputs: list[Tensor]
    ) -> Order:
        if self.pointwise:
            return elementwise_order(x.layout.shape, inputs, self._takes_number_operand)
        rule = self.order[position] if isinstance(self.order, tuple) else self.order
        return rule(x, *arguments) if rule else None

    def compute(self, arguments: Sequence[Any], inputs: Sequence[Tensor]) -> Any:
        if not self.widen or not any(x.dtype in dtypes.HALVES for x in inputs):
            return self.function(*arguments)
        if self.is_view and len(inputs) == 1:  # a view of a widened copy would lose writes
            return self.function(*arguments)
        floats = [x for x in inputs if dtypes.is_floating(x.dtype) and x.weak is None]
        narrow = dtypes.promote((0 if x.shape else 1, x.dtype) for x in floats)
        if narrow not in dtypes.HALVES:
            return self.function(*arguments)

        def widened(x: Tensor) -> Tensor:
            return cast(x, dtypes.FLOAT32) if any(x is y for y in floats) else x

        value = self.function(*map_tensors(widened, arguments))
        return map_tensors(lambda x: cast(x, narrow) if x.dtype == dtypes.FLOAT32 else x, value)

    @cached_property
    def run(self) -> Callable[..., Any]:
        """Call with run-time values, in which tensors are numpy arrays.

        The caller turns off numpy's warnings, once for many operators.
        """
        if not self.tensor_parameters and not self.gives_tensors:
            return self.function
        positions, as_it_is = self.tensor_parameters, self.lays_out or not self.gives_tensors

        def run(*arguments: Any) -> Any:
            wrapped, inputs, is_quantized = list(arguments), [], self.quantized is not None
            for i in positions:
                if type(wrapped[i]) is np.ndarray:
                    wrapped[i] = tensor = Tensor(wrapped[i])
                    inputs.append(tensor)
                elif wrapped[i] is not None:
                    wrapped[i] = map_tensors(Tensor, wrapped[i], np.ndarray)
                    inputs += tensors_in(wrapped[i])
                    is_quantized = is_quantized or holds_quantized(wrapped[i])
                elif self.gives_tensors and self.schema.parameters[i].type.kind == "tensor":
                    raise ProgramError("expected a tensor, and got None")
            if is_quantized:
                return map_tensors(Tensor.numpy, self._apply_quantized(wrapped))
            value = self.function(*wrapped) if as_it_is else self._settled(wrapped, inputs)
            return value.layout if type(value) is Tensor else map_tensors(Tensor.numpy, value)

        return run

    def writing_forms(self) -> Iterator[Operator]:
        """The `out=` form if this computes only new tensors, and the in-place form if just one."""
        name, parameters, results = self.schema.name, self.schema.parameters, self.schema.results
        if {(result.type, result.aliases) for result in results} != {(types.TENSOR, ())}:
            return
        if self.quantized is not None:
            return
        outs = tuple(
            Parameter(out, types.TENSOR, (Alias(f"({out})", 0, True),), keyword_only=True)
            for out in out_names(name, len(results))
        )
        yield self._writing(Schema(name, parameters + outs, outs), self._write_out)
        first = parameters[0] if parameters and len(outs) == 1 else None
        if first and first.type == types.TENSOR and not first.aliases:
            namespace, _, name = name.partition("::")
            name = f"__i{name[2:]}" if name.endswith("__") else f"{name}_"
            target = replace(first, aliases=outs[0].aliases)
            schema = Schema(f"{namespace}::{name}", (target, *parameters[1:]), (target,))
            yield self._writing(schema, self._write_in_place)

    def _writing(self, schema: Schema, function: Callable[..., Any]) -> Operator:
        return replace(
            self, schema=schema, function=function, widen=False, effects_if=None, functional=self
        )

    def _write_in_place(self, target: Tensor, *others: Any) -> Tensor:
        value = self.compute([target, *others], [target, *tensors_in(others)])
        if value.shape != target.shape:
            shapes = f"{list(value.shape)}, not {list(target.shape)}"
            raise ProgramError(f"{self.schema.name} in place gives shape {shapes}")
        _require_castable(value, target)
        return target.assign(value)

    def _write_out(self, *given: Any) -> Any:
        count = len(self.schema.parameters)
        arguments, targets = list(given[:count]), given[count:]
        inputs, dtype = list(tensors_in(arguments)), targets[0].dtype
        for at, parameter in enumerate(self.schema.parameters):
            # Then torch computes in the dtype of `out`, and does not just convert to it.
            if parameter.name == "dtype" and arguments[at] is None:
                if all(dtypes.category(x.dtype) <= dtypes.category(dtype) for x in inputs):
                    arguments[at] = dtypes.CODES[dtype]
        result = self.compute(arguments, inputs)
        # Of several, one may be a view of an input that is written before it is read.
        values = [x.copy() for x in result] if targets[1:] else [result]
        written = []
        for position, (target, value) in enumerate(zip(targets, values, strict=True)):
            _require_castable(value, target)
            # For arithmetic with a number, torch only copies the result to `out`.
            is_copied = self._takes_number_operand and value.dtype != dtypes.BOOL
            order = None if is_copied else self._order(position, value, arguments, inputs)
            written.append(target.resized(value.shape, order).assign(value))
        return tuple(written) if targets[1:] else written[0]


def _require_castable(value: Tensor, target: Tensor) -> None:
    if dtypes.category(value.dtype) > dtypes.category(target.dtype):
        raise ProgramError(f"result type {value.dtype} can't be cast to {target.dtype}")


def tensors_in(value: Any) -> Iterator[Tensor]:
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, list | tuple):
        for item in value:
            yield from tensors_in(item)


def map_tensors(function: Callable[[Any], Any], value: Any, kind: Any = Tensor) -> Any:
    if isinstance(value, kind):
        return function(value)
    if isinstance(value, list | tuple):
        return type(value)(map_tensors(function, item, kind) for item in value)
    return value
