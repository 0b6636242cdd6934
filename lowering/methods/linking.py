"""Makes one pure function of each method, which takes and gives the state as a flat list."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp, i64
from xdsl.ir import Region, SSAValue

from verglas.dialects import lin
from verglas.dialects.aten import display_name
from verglas.dialects.lin import spec_of
from verglas.dialects.locations import frames
from verglas.dialects.locations import place as source_line
from verglas.dialects.regions import terminator
from verglas.errors import Error, ProgramError, UnsupportedError
from verglas.lowering.boundary import AnyNumber, AnyTensor, Argument, Item, Parameter, Place
from verglas.lowering.methods import checks
from verglas.lowering.methods.endings import Ending
from verglas.lowering.methods.examples import Example, Unknown
from verglas.lowering.methods.exploring import Case, Explorer, Method, MethodRefusal, Structure
from verglas.lowering.methods.inlining import Arm, Builder
from verglas.lowering.methods.states import (
    Computed,
    Leaf,
    Node,
    Number,
    Source,
    Tensor,
    name_of,
    within,
)
from verglas.lowering.refusal import Refusal, WouldRaise
from verglas.operators import dtypes, sizes
from verglas.operators import primitives as p
from verglas.operators.dtypes import Array, DType
from verglas.operators.facts import ANY_INT
from verglas.operators.primitives import Spec
from verglas.operators.quantized import map_stored
from verglas.state.heap import Heap
from verglas.transforms.lin_dead_code import remove_dead_code

_NUMBERS: dict[type, DType] = {bool: dtypes.INT64, int: dtypes.INT64, float: dtypes.FLOAT64}


class Form(NamedTuple):
    """Of an argument, a result or a piece of state. A bool or an int is an i64 in the function, and
    a float is an `f64[]`."""

    name: str
    dtype: DType
    shape: tuple[int | None, ...]
    """None where the size varies."""
    number: type[bool | int | float] | None
    """None for a tensor."""

    @property
    def is_integer(self) -> bool:
        return self.number in (bool, int)

    @property
    def is_overwritten(self) -> bool:
        """As state: whether its new value takes the memory of the old."""
        return not self.is_integer and None not in self.shape


class LinkedMethod(NamedTuple):
    function: func.FuncOp
    """It takes the arguments and then the state, and gives the results and then the state."""
    arguments: list[Form]
    results: list[Form]
    origins: list[str]
    """Of each result: the indices and keys that lead to it in what the method returns."""


class Linked(NamedTuple):
    methods: dict[str, LinkedMethod]
    state: list[Form]
    """What is overwritten comes last."""
    initial: list[Array]


def link(program: ModuleOp, heap: Heap, methods: Sequence[Method], verb: str = "export") -> Linked:
    """For the state in the heap, and all that the methods can make of it."""
    try:
        explorer = Explorer(program, heap, methods, by_value=True, with_layouts=False)
        if checks.needs_layouts(explorer.explore()):
            explorer = Explorer(program, heap, methods, by_value=True, with_layouts=True)
        structures = explorer.explore()
        checks.check(structures, explorer.root)
        variables = _variables(explorer, structures)
        linked = {x.name: _Linker(explorer, structures, variables, x).link() for x in methods}
    except MethodRefusal as failure:
        raise explained(failure, verb) from None
    state = variables.values()
    return Linked(linked, [x.form for x in state], [x.initial for x in state])


def explained(failure: MethodRefusal, verb: str) -> Error:
    refusal, op = failure.refusal, failure.refusal.op
    kind = ProgramError if isinstance(refusal, WouldRaise) else UnsupportedError
    where = f"at {source_line(op)}: " if op else ""
    culprit = f"{display_name(op)} " if op and op.name != "cf.assert" else ""
    return kind(f"cannot {verb} {failure.method.name}: {culprit}{where}{refusal}")


def _parts_of_quantized(values: Leaf, scale: Leaf, zero: Leaf, _axis: object) -> dict[int, Leaf]:
    """In their places. The axis is fixed."""
    return {1: values, 2: scale, 3: zero}


def _form(name: str, leaf: Leaf) -> Form:
    if isinstance(leaf, Number):
        return Form(name, _NUMBERS[type(leaf.example)], (), type(leaf.example))
    return Form(name, leaf.example.dtype, leaf.shape, None)


Kind = tuple[DType, int, type[bool | int | float] | None]
"""All of a form but its name and sizes."""


def _kind(leaf: Leaf) -> Kind:
    _, dtype, shape, number = _form("", leaf)
    return dtype, len(shape), number


Signature = tuple[tuple[Place, Kind], ...]
"""Of results. Once they are flattened, only their order says which is which."""


def _is_fixed(leaf: Leaf) -> bool:
    """Whether its structure alone tells its value."""
    return not leaf.varies if isinstance(leaf, Number) else not (leaf.axes or leaf.example.size)


@dataclass
class _Variable:
    form: Form
    typical: tuple[int, ...]
    initial: Array


Key = str | tuple[Source, Kind]
_TAG = "structure"
"""The variable that says which structure the state has, if it has several."""


def _variables(explorer: Explorer, structures: Sequence[Structure]) -> dict[Key, _Variable]:
    """Structures share a variable where they hold the same kind of value in the same place."""
    held: dict[tuple[Place, Kind], list[Leaf]] = {}
    for structure in structures:
        for place, leaf in structure.state.leaves().items():
            if not _is_fixed(leaf):
                held.setdefault((place, _kind(leaf)), []).append(leaf)
    current = {(place, _kind(x)): x for place, x in explorer.initial.leaves().items()}
    first = structures[0].state.leaves()
    found: dict[Key, _Variable] = {}
    if len(structures) > 1:
        found[_TAG] = _Variable(Form(_TAG, dtypes.INT64, (), int), (), np.array(0, dtypes.INT64))
    for key, leaves in held.items():
        forms = [_form(name_of(key[0], explorer.root), leaf) for leaf in leaves]
        axes = zip(*(form.shape for form in forms), strict=True)
        form = forms[0]._replace(shape=tuple(x[0] if len(set(x)) == 1 else None for x in axes))
        initial = np.zeros([size or 0 for size in form.shape], form.dtype)
        if key in current and not _is_fixed(first[key[0]]):
            initial = np.array(current[key].example, form.dtype, order="C")
        found[key] = _Variable(form, np.shape(leaves[-1].example), initial)
    return dict(sorted(found.items(), key=lambda item: item[1].form.is_overwritten))


class _Linker:
    def __init__(
        self,
        explorer: Explorer,
        structures: Sequence[Structure],
        variables: dict[Key, _Variable],
        method: Method,
    ) -> None:
        self.structures, self.method, self.builder = structures, method, Builder()
        given = explorer.arguments[method].leaves().items()
        taken = {place: x for place, x in given if isinstance(x, Tensor) or x.varies}
        self.forms = [_form(self.argument_name(place), x) for place, x in taken.items()]
        self.arguments = {
            place: self.parameter(form, np.shape(leaf.example))
            for (place, leaf), form in zip(taken.items(), self.forms, strict=True)
        }
        self.variables = variables
        self.state = {key: self.parameter(x.form, x.typical) for key, x in variables.items()}
        self.kinds = self.result_kinds()

    def argument_name(self, place: Place) -> str:
        if isinstance(place, Item):
            return f"{self.argument_name(place.container)}.{place.key}"
        assert isinstance(place, Argument)
        return self.method.parameters[place.index]

    def parameter(self, form: Form, typical: Sequence[int]) -> SSAValue:
        builder, pairs = self.builder, zip(form.shape, typical, strict=True)
        shape: Any = tuple(builder.symbol(max(usual, 2)) if n is None else n for n, usual in pairs)
        return builder.parameter(
            i64 if form.is_integer else lin.tensor_type(Spec(shape, form.dtype))
        )

    def refuse(self, reason: str) -> MethodRefusal:
        """At the last line of the method."""
        ops = reversed(self.method.function.body.block.ops)
        last = next((op for op in ops if any(frames(op.location))), None)
        where = f"at {source_line(last)}: " if last else ""
        return MethodRefusal(self.method, Refusal(where + reason))

    def returned(self, ending: Ending) -> dict[Place, Leaf]:
        value = ending.returned[0] if len(ending.returned) == 1 else ending.returned
        nodes = dict(within(Argument(0), map_stored(_parts_of_quantized, value)))
        if not all(isinstance(x, Leaf | list | tuple | dict | None) for x in nodes.values()):
            raise self.refuse("it returns something other than tensors and numbers")
        return {place: node for place, node in nodes.items() if isinstance(node, Leaf)}

    def kinds_of(self, ending: Ending) -> Signature:
        return tuple((place, _kind(leaf)) for place, leaf in self.returned(ending).items())

    def result_kinds(self) -> Signature:
        """Where they depend on the sizes of the arguments, the example decides."""
        found = set()
        for case in (x.cases[self.method] for x in self.structures):
            if isinstance(case, Case):
                kinds = [self.kinds_of(ending) for ending, _ in case.endings]
                if len(set(kinds)) > 1:
                    example = Example(case.lowered, dict(case.before.nodes()), with_state=False)
                    taken = terminator(case.lowered.function.body.block).operands[0]
                    with suppress(Unknown):
                        kinds = [kinds[example.number(taken)]]
                found |= set(kinds)
        if len(found) > 1:
            raise self.refuse(
                "the number, order, ranks or dtypes of its results depend on data or state"
            )
        return found.pop()

    def link(self) -> LinkedMethod:
        builder, arms = self.builder, dict[int, Arm | Refusal]()
        for structure in self.structures:
            case = structure.cases[self.method]
            arms[structure.number] = partial(self.call, case) if isinstance(case, Case) else case
        values = builder.switch(self.state.get(_TAG), arms)
        count, targets = len(self.kinds), []
        for position, (key, variable) in enumerate(self.variables.items()):
            if variable.form.is_overwritten:
                targets.append(len(self.arguments) + position)
                shape = spec_of(self.state[key]).shape
                values[count + position] = builder.match(values[count + position], shape)
        builder.emit(func.ReturnOp(*values))
        types = builder.entry.arg_types, [value.type for value in values]
        function = func.FuncOp(self.method.name, types, Region(builder.entry))
        remove_dead_code(function)
        for name, ints in ((lin.TYPICAL, builder.typical), (lin.OVERWRITES, targets)):
            if ints:
                function.attributes[name] = lin.IntsAttr(tuple(ints))
        kinds = [kind for _, kind in self.kinds]
        results = [
            Form(f"out{i}", dtype, () if number else _static(spec_of(value).shape), number)
            for i, ((dtype, _, number), value) in enumerate(zip(kinds, values, strict=False))
        ]
        origins = [name_of(place).partition(".")[2] for place, _ in self.kinds]
        return LinkedMethod(function, self.forms, results, origins)

    def call(self, case: Case) -> list[SSAValue]:
        lowered, nodes = case.lowered, dict(case.before.nodes())
        given = [self.given(case, nodes, parameter) for parameter in lowered.boundary.parameters]
        results = self.builder.inline(lowered.function, given)
        tensors = lowered.boundary.tensors
        for position, place in enumerate(reversed(lowered.boundary.written), 1):
            back = p.Permute(tensors[place].order).inverse()
            results[-position] = self.permuted(results[-position], back)
        unlike = Refusal(
            "the results would not have the number, order, ranks and dtypes that were exported"
        )
        arms: dict[int, Arm | Refusal] = {
            number: partial(self.leave, ending, target, nodes, results)
            if self.kinds_of(ending) == self.kinds
            else unlike
            for number, (ending, target) in enumerate(case.endings)
        }
        return self.builder.switch(results[0] if len(arms) > 1 else None, arms)

    def permuted(self, value: SSAValue, turn: p.Permute) -> SSAValue:
        shape, dtype = spec_of(value)
        return self.builder.apply(turn, [value], Spec(tuple(shape[a] for a in turn.axes), dtype))

    def found(self, leaf: Leaf) -> SSAValue:
        """A leaf of what the call starts with, whose source is its place."""
        if leaf.source in self.arguments:
            return self.arguments[leaf.source]
        if _is_fixed(leaf):
            return self.constant(leaf)
        value = self.state[leaf.source, _kind(leaf)]
        if isinstance(leaf, Number):
            return value
        pairs = zip(leaf.shape, spec_of(value).shape, strict=True)
        return self.builder.match(value, [size if n is None else n for n, size in pairs])

    def constant(self, leaf: Leaf) -> SSAValue:
        if isinstance(leaf.example, int):
            return self.builder.integer(int(leaf.example))
        return self.builder.constant(np.asarray(leaf.example))

    def given(self, case: Case, nodes: dict[Place, Node], parameter: Parameter) -> SSAValue:
        builder, form = self.builder, case.lowered.boundary.expected[parameter.place]
        value = self.found(nodes[parameter.place])
        if isinstance(form, AnyNumber):
            if form.kind is int and not ANY_INT.within(form.limits):
                fits = builder.compare(value, "sle", int(form.limits.high))
                builder.require(fits, "a counter in the state has overflowed")
            return value
        assert isinstance(form, AnyTensor)
        if parameter.stride is None:
            return self.permuted(value, p.Permute(form.order))
        # Any strides with gaps give the same values as the true ones.
        known = dict(zip(map(sizes.as_symbol, form.shape), spec_of(value).shape, strict=True))
        for axis, least in form.gaps:
            stride = sizes.substitute(least, known.__getitem__) + 1
            known[sizes.as_symbol(form.strides[axis])] = stride
        stride = known[sizes.as_symbol(form.strides[parameter.stride])]
        return builder.emit(lin.SizeOp.of((), [i64], value=stride)).result

    def leave(
        self, ending: Ending, target: Structure, nodes: dict[Place, Node], results: list[SSAValue]
    ) -> list[SSAValue]:
        def value(leaf: Leaf) -> SSAValue:
            if isinstance(leaf.source, Computed):
                return self.computed(leaf, results[leaf.source.position], leaf.source.row)
            return self.constant(leaf) if leaf.source is None else self.found(nodes[leaf.source])

        state, kept = dict(self.state), target.state.leaves()
        if _TAG in state:
            state[_TAG] = self.builder.integer(target.number)
        for place, leaf in ending.state.leaves().items():
            if not _is_fixed(kept[place]):
                state[place, _kind(leaf)] = value(leaf)
        return [*map(value, self.returned(ending).values()), *state.values()]

    def computed(self, leaf: Leaf, value: SSAValue, row: int | None) -> SSAValue:
        builder = self.builder
        if row is not None:
            (_, *shape), dtype = spec_of(value)
            part = p.Slice((row, *[0] * len(shape)), (1, *shape), (1,) * (len(shape) + 1))
            value = builder.apply(part, [value], Spec(part.sizes, dtype))
            value = builder.apply(p.Reshape(tuple(shape)), [value], Spec(tuple(shape), dtype))
            if isinstance(leaf.example, int):
                value = builder.apply(p.Cast(dtypes.INT64), [value], Spec((), dtypes.INT64))
                return builder.emit(lin.ItemOp.of([value], [i64])).result
        if isinstance(leaf, Number):
            return value
        pairs = zip(leaf.shape, spec_of(value).shape, strict=True)
        return builder.match(value, [size if n is None else n for n, size in pairs])


def _static(shape: Sequence[sizes.Size]) -> tuple[int | None, ...]:
    return tuple(size if isinstance(size, int) else None for size in shape)
