"""Does all of a module's compiling at once, for calls like some examples."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from functools import partial

from xdsl.dialects import func
from xdsl.ir import SSAValue

from verglas.analysis.call_graph import direct_callee
from verglas.backends.segments import Segment
from verglas.dialects import script
from verglas.dialects.holding import collect, compiling
from verglas.dialects.literals import Ref
from verglas.dialects.regions import body_of, ops_in
from verglas.errors import Error, UnsupportedError
from verglas.examples import Dynamic, Inputs, methods_of
from verglas.fitting import Guard, repeats_what_matters
from verglas.headroom import headroom
from verglas.lowering.boundary import Argument, Item, Place, Slot, root_of
from verglas.lowering.methods.checks import cases_of, guesses_of, shared_writes
from verglas.lowering.methods.exploring import (
    MOST_STRUCTURES,
    Explorer,
    Method,
    MethodRefusal,
    Structure,
)
from verglas.lowering.methods.linking import explained
from verglas.lowering.methods.states import Number, State, named_in
from verglas.lowering.refusal import WouldRaise
from verglas.module import Module
from verglas.rehearsing import Rehearsal
from verglas.runtime.program import Program

_OPS_FOR_FAILURES = 200
"""About how many are lowered for the states that calls leave if they raise."""
_OPS_IF_REQUIRED = 1000
"""The same, where no interpreter may take the next call, which usually mends the state."""


def compile_ahead(module: Module, inputs: Inputs, dynamic: Dynamic) -> Module:
    """Gives a module of the same state, in which no call that fits will compile."""
    program = module._program
    collect()
    with compiling(), headroom():
        program.preparation = Preparation(program, methods_of(program, inputs, dynamic), dynamic)
    prepared = Module(program, program.root)
    for name in inputs:
        prepared[name]  # binding a method generates code too
    return prepared


class Preparation:
    """What the copies of a module know about the calls and the states that have code."""

    def __init__(self, program: Program, methods: Sequence[Method], dynamic: Dynamic) -> None:
        program.code.is_prepared = True
        self.methods, self.dynamic, self.named = (
            methods,
            dynamic,
            named_in(program.ir, program.heap),
        )
        self.segments: dict[Method, Segment] = {}
        self.made: list[object] = []
        self.met: dict[Hashable, State] = {}
        """The states that something other than a call that fits has left."""
        self.settable = _preserved_numbers(program)
        self.has_guessed = any(map(repeats_what_matters, methods))
        """Whether some version assumes what a call that fits may belie, such as distinct arrays."""
        self.explorer = self._explorer_for(program)
        self._is_new(program)
        if self.explorer and not self._explore(self.explorer):
            self.explorer = None
        if not self._is_complete:
            self._rehearse(program, is_first=True)

    def repeated(self, program: Program) -> Callable[[Module], Module]:
        """Prepares a module with other code for the same calls. It can be pickled."""
        root = Module(program, program.root)
        inputs = {method.name: root._to_python(method.examples) for method in self.methods}
        return partial(compile_ahead, inputs=inputs, dynamic=self.dynamic)

    def guard(self, program: Program, function: func.FuncOp) -> Guard:
        method = next((x for x in self.methods if x.function is function), None)
        return Guard(program, function, method, partial(self.cover, program))

    @property
    def _is_complete(self) -> bool:
        """Of a list that grows, the explorer sees only the ends."""
        return self.explorer is not None and not (self.has_guessed or self.explorer.growing)

    def _explorer_for(self, program: Program) -> Explorer | None:
        """If no method is partitioned."""
        whole = []
        for method in self.methods:
            function, order = _only_call(method.function)
            if function is not None:
                program.function(function)
                if function in program.code.segments:
                    whole.append(_as_segment(method, function, order))
                    self.segments[whole[-1]] = program.code.segments[function]
            elif _is_interpreted(method.function):
                whole.append(method)  # it is too small to compile, but may change the state
        if len(whole) < len(self.methods):
            return None
        return Explorer(program.ir, program.heap, whole, by_value=False, with_layouts=True)

    def _explore(self, explorer: Explorer) -> bool:
        """Compiles each method for every structure of the state, if they all lower as a whole."""
        start = explorer.initial
        try:
            self._compile(explorer, explorer.explore())
        except MethodRefusal as failure:
            if isinstance(failure.refusal, WouldRaise):
                raise explained(failure, "compile") from None
            return False
        # These come second, so that they do not make the usual code more general.
        if self.settable:
            for slot in self.settable:
                start.roots[slot].varies = True
            with suppress(MethodRefusal, UnsupportedError):
                self._compile(explorer, explorer.explore_from(start), is_rare=True)
        is_required = any(segment.is_required for segment in self.segments.values())
        spent, budget = 0, _OPS_IF_REQUIRED if is_required else _OPS_FOR_FAILURES
        while explorer.midway and spent < budget:
            with suppress(MethodRefusal, UnsupportedError):
                structures = explorer.explore_from(explorer.earliest_midway())
                spent += sum(len(ops_in(m.function)) for x in structures for m in x.cases)
                self._compile(explorer, structures, is_rare=True)
        explorer.midway.clear()
        return True

    def _compile(
        self, explorer: Explorer, structures: Sequence[Structure], is_rare: bool = False
    ) -> None:
        for method, case in cases_of(structures):
            # Structures that differ only in what a method never looks at share its code.
            guesses, boundary = [op.msg.data for op in guesses_of(case)], case.lowered.boundary
            key = method, boundary.expected, boundary.identities, guesses
            if method in self.segments and key not in self.made:
                self.segments[method].history.declared |= method.dynamic
                self.segments[method].history.prunes = False
                self.segments[method].add(case.lowered, is_rare)
                self.made.append(key)
                self.has_guessed |= bool(guesses or shared_writes(case))
        explorer.settle()

    def _rehearse(self, program: Program, is_first: bool = False) -> None:
        rehearsal = Rehearsal(program, self.methods, self.settable)
        try:
            rehearsal.examples()
        except Error:
            if is_first:  # later on, it is the state's fault, and the call will say so
                raise
        rehearsal.variations()
        if any(isinstance(node, list) for state in self.met.values() for _, node in state.nodes()):
            rehearsal.long_stream()
        if self.explorer is None:  # an explorer takes every way by itself
            rehearsal.other_ways()
        rehearsal.generalize()

    def _is_new(self, program: Program) -> bool:
        """Notes the state. Gives whether it is unlike those that were noted before."""
        state = State.of(program.heap, self.named)
        state.shorten()
        key = state.structure(with_layouts=True)
        if key not in self.met:
            for slot in self.settable:
                if isinstance(number := state.roots[slot], Number):
                    number.varies = True
            return len(self.met) < MOST_STRUCTURES and self.met.setdefault(key, state) is state
        is_new = self.met[key].widen(state)
        for root, node in self.met[key].roots.items() if is_new else ():
            if isinstance(root, Slot) and isinstance(node, Number) and node.varies:
                self.settable.add(root)
        return is_new

    def cover(self, program: Program) -> None:
        """Compiles for a state that did not come from calls that fit, so that they need not."""
        with program.code.lock:
            if not self._is_new(program):
                return
            with compiling(), headroom():
                is_explored = False
                if explorer := self.explorer:
                    with suppress(MethodRefusal, UnsupportedError):
                        state = State.of(program.heap, self.named)
                        self._compile(explorer, explorer.explore_from(state))
                        is_explored = True
                    explorer.midway.clear()
                if not (is_explored and self._is_complete):
                    self._rehearse(program)


def _only_call(function: func.FuncOp) -> tuple[func.FuncOp | None, list[int]]:
    """As `only_segment`, but it may return constants, as a method without a result does."""
    ops = [op for op in body_of(function.body.block) if not isinstance(op, script.ConstantOp)]
    callee, arguments = direct_callee(ops[0]) if len(ops) == 1 else None, [*function.args]
    if callee and script.BACKEND in callee.attributes and {*ops[0].operands} <= {*arguments}:
        return callee, [*map(list[SSAValue](arguments).index, ops[0].operands)]
    return None, []


def _is_interpreted(function: func.FuncOp) -> bool:
    return not any(isinstance(op, func.CallOp) for op in ops_in(function))


def _preserved_numbers(program: Program) -> set[Slot]:
    return {
        Slot(Ref(owner.symbol), slot.key)
        for owner in program.ir.ops
        if isinstance(owner, script.ObjectOp)
        for slot in owner.slots()
        if slot.mark == "preserved" and isinstance(slot.value.data, int | float)
    }


def _as_segment(method: Method, segment: func.FuncOp, order: Sequence[int]) -> Method:
    """A segment takes only the arguments that it uses, in an order of its own."""

    def moved(place: Place, position: int) -> Place:
        if isinstance(place, Item):
            return Item(moved(place.container, position), place.key)
        return Argument(position)

    dynamic = {
        (moved(place, position), axis)
        for position, source in enumerate(order)
        for place, axis in method.dynamic
        if root_of(place) == Argument(source)
    }
    examples, names = [method.examples[i] for i in order], [method.parameters[i] for i in order]
    return Method(method.name, segment, examples, dynamic, names)
