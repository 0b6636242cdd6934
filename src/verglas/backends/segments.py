"""Decides per call whether a segment runs a version it has, gets another, or is interpreted."""

from __future__ import annotations

import math
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import replace
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

from xdsl.dialects import func
from xdsl.ir import Operation

from verglas.backends.gaps import Gaps
from verglas.dialects import lin, script
from verglas.dialects.aten import display_name
from verglas.dialects.holding import collect, compiling, drop_originals, restoring_once
from verglas.dialects.locations import place
from verglas.errors import CompilerWarning, UnsupportedError
from verglas.headroom import headroom
from verglas.lowering.boundary import Argument, Lowered, Place
from verglas.lowering.history import Axis, History
from verglas.lowering.methods.states import Leaf, Tensor, leaf_of, mapped, within
from verglas.lowering.refusal import Overlap, Refusal, WouldRaise
from verglas.lowering.tracing import lower
from verglas.operators.overload import FAILURES
from verglas.runtime.hosting import CRAMPED, RAISES, UNFIT, Miss, Version
from verglas.runtime.interpreter import translate
from verglas.runtime.program import Code, Program
from verglas.state.heap import Heap

MOST_VERSIONS = 64
_LASTING = 3
"""How often arguments must overlap before that is taken to be the rule."""
_NOT_FORESEEN = (
    "no code that was compiled at once takes this state, or these sizes, strides or aliases"
)

Engine = Callable[[Lowered, int | None], Version]


class Compiled(NamedTuple):
    version: Version
    function: func.FuncOp
    narrowed: tuple[str, ...]
    """The products that are computed in int8."""
    is_rare: bool
    """Whether it was made in case, and so is tried last."""


class Segment:
    """What all streams share of a segment. Each change to it is one assignment, so that an
    interrupt leaves it whole."""

    def __init__(self, function: func.FuncOp, code: Code, engine: Engine) -> None:
        self.function, self.code, self.engine = function, code, engine
        self.is_required = script.FULLY_COMPILED in code.ir.attributes
        self.history = History(patience=math.inf) if self.is_required else History()
        self.history.prunes, self.history.minds_single_strides = True, not code.is_prepared
        self.compiled: tuple[Compiled, ...] = ()
        """In the order in which they were made."""
        self.written: frozenset[Place] = frozenset()
        """The tensors that some version writes to."""
        self.partitioned: func.FuncOp | None = None
        """A copy of the function that leaves out an op which has turned out not to lower."""
        self.interpreted, self.reason = 0, ""
        """How many calls that did not raise ran in the interpreter, and why the last did."""
        self.generalized: set[tuple[Place, Axis]] = set()
        self.overlaps = self.wait = self.patience = 0

    @staticmethod
    def of(function: func.FuncOp, code: Code, engine: Callable[[Code], Engine]) -> Segment:
        if function not in code.segments:
            code.segments.setdefault(function, Segment(function, code, engine(code)))
        found: Segment = code.segments[function]
        return found

    def add(self, lowered: Lowered, is_rare: bool = False) -> None:
        narrowed = []
        collect()  # before packing, which is when memory peaks
        with headroom():
            if script.INT8 in self.code.ir.attributes:
                from verglas.transforms.lin_narrow import narrow

                narrowed = narrow(lowered.function)
            constants = (op for op in lowered.function.walk() if isinstance(op, lin.ConstantOp))
            drop_originals(op.array for op in constants)
            version = self.engine(lowered, self.code.threads)
        self.compiled += (Compiled(version, lowered.function, tuple(narrowed), is_rare),)
        self.written |= set(lowered.boundary.written)
        self.history.versions = len(self.compiled)

    def extend(self, arguments: Sequence[Any], heap: Heap) -> bool:
        """Makes a version for a call, or notes why not. Gives whether it made one.

        Raises `WouldRaise` for a call that cannot succeed.
        """
        self.wait -= 1
        if self.partitioned or self.wait >= 0:
            return False
        if len(self.compiled) >= MOST_VERSIONS:
            self.refuse(Refusal(f"it has needed {MOST_VERSIONS} versions"))
            return False
        before = {key: copy(values) for key, values in self.history.seen.items()}
        try:
            with compiling():
                self.add(lower(self.function, arguments, heap, self.history))
        except WouldRaise:  # a bad call says nothing about the good ones
            self.history.seen.clear()
            self.history.seen |= before
            raise
        except UnsupportedError as refusal:
            self.refuse(refusal)
        except (*FAILURES, RecursionError) as error:  # which would pass for the model's own
            raise RuntimeError("a bug in verglas stopped it from compiling this call") from error
        else:
            return True
        return False

    def generalize(self, arguments: Sequence[Any], heap: Heap, positions: Iterable[int]) -> None:
        """Adds a version for any sizes and numbers in some arguments, if they lower."""
        nodes = (within(Argument(i), mapped(arguments[i], leaf_of, {})) for i in positions)
        declared = {
            (place, axis)
            for place, leaf in chain(*nodes)
            if isinstance(leaf, Leaf)
            for axis in (range(leaf.example.ndim) if isinstance(leaf, Tensor) else [None])
        }
        if not declared <= self.generalized:
            self.generalized |= declared
            history = replace(self.history, declared=self.history.declared | declared)
            history.seen = defaultdict(set, {key: copy(x) for key, x in history.seen.items()})
            with suppress(UnsupportedError):
                self.add(lower(self.function, arguments, heap, history), is_rare=True)

    def refuse(self, refusal: UnsupportedError) -> None:
        op: Operation | None = refusal.op if isinstance(refusal, Refusal) else None
        if self.is_required:
            where = f"{display_name(op)} at {place(op)}: " if op else ""
            raise UnsupportedError(f"cannot be fully compiled: {where}{refusal}") from None
        self.reason = str(refusal)
        self.overlaps += isinstance(refusal, Overlap)
        if op is None or isinstance(op, func.ReturnOp):
            self.back_off()
        elif not isinstance(refusal, Overlap) or self.overlaps >= _LASTING:
            from verglas.transforms.repartition import without_op  # spares most runs the passes

            with headroom():
                self.partitioned = without_op(self.function, op, self.reason)

    def decline(self, arguments: Sequence[Any], heap: Heap) -> None:
        """Notes a call that has no version, and must not wait for one.

        Raises `WouldRaise` for a call that cannot succeed, if it would otherwise be refused.
        """
        if self.is_required:
            try:
                with restoring_once():
                    lower(self.function, arguments, heap, History())
            except Refusal as refusal:
                if isinstance(refusal, WouldRaise):
                    raise
                self.refuse(refusal)
            self.refuse(Refusal(_NOT_FORESEEN))
        self.reason = self.reason if self.partitioned else _NOT_FORESEEN

    @cached_property
    def gaps(self) -> Gaps:
        return Gaps(self.function)

    def missed_again(self) -> None:
        """A version does not fit the very call that it was made for, as data belied a guess."""
        if self.history.guesses:
            self.history.guesses = False
        else:
            self.refuse(Refusal("what it assumed about sizes or numbers does not hold"))

    def gave_up_wrongly(self, cause: str) -> None:
        """The call has taken effect and its result is right, so this must not raise."""
        self.reason = f"compiled code gave up on a call that the interpreter finished: {cause}"
        warnings.warn(f"{self.reason}. Please report it.", CompilerWarning, stacklevel=1)

    def back_off(self) -> None:
        """Leave ever more misses to the interpreter, so that lowering cannot dominate."""
        self.wait = self.patience = 2 * self.patience + 1


class Stream:
    """A segment for one module's state."""

    def __init__(self, segment: Segment, program: Program) -> None:
        self.segment, self.program = segment, program
        self.bound: dict[Compiled, Callable[..., Any]] = {}
        self.versions: list[Callable[..., Any]] = []
        self.interpreters: dict[func.FuncOp, Callable[..., Any]] = {}
        self.has_raised = False

    def call(self, *arguments: Any) -> Any:
        for version in self.versions:
            if (result := version(*arguments)) is not UNFIT:
                return self.resume(result, *arguments) if type(result) is Miss else result
        return self.resume(UNFIT, *arguments)

    def resume(self, miss: Miss, *arguments: Any) -> Any:
        """Finishes a call that the versions have been tried on."""
        workspace, result = self.program.workspace, miss
        if miss is CRAMPED:
            has_grown = workspace.native.grow()
            result = workspace.first_result(self.versions, arguments) if has_grown else RAISES
        try:
            result = self.compile_and_call(arguments) if result is UNFIT else result
            failure = "a check failed, or memory ran out" if result is RAISES else None
        except WouldRaise as error:
            result, failure = RAISES, str(error)
        if type(result) is Miss:
            result = self.interpret(arguments)
            tape = self.program.tape
            if failure is not None and not (tape and tape.has_made_open_choice):
                self.segment.gave_up_wrongly(failure)
        return result

    def compile_and_call(self, arguments: Sequence[Any]) -> Any:
        segment, workspace = self.segment, self.program.workspace
        result = self.try_new_versions(arguments)
        if result is not UNFIT or segment.partitioned:
            return result
        if workspace.call_fits and workspace.call_fits():
            return self.call_without_compiling(arguments)
        for _ in range(2):
            if result is not UNFIT:
                break
            with segment.code.lock:
                is_new = len(segment.compiled) > len(self.versions)  # another stream made it
                if not (is_new or segment.extend(arguments, self.program.heap)):
                    break
                if workspace.compiled_for is not None:
                    workspace.compiled_for[segment] = arguments, self.program.heap
                if (result := self.try_new_versions(arguments)) is UNFIT and not is_new:
                    segment.missed_again()
        return result

    def call_without_compiling(self, arguments: Sequence[Any]) -> Any:
        segment, program, result = self.segment, self.program, UNFIT
        if dense := segment.gaps.closed(arguments, segment.written, program.heap):
            result = program.workspace.first_result(self.versions, dense)
        if result is UNFIT:
            segment.decline(arguments, program.heap)
        return result

    def try_new_versions(self, arguments: Sequence[Any]) -> Any:
        """Those that this stream has not had yet."""
        program, compiled = self.program, self.segment.compiled
        if len(self.versions) == len(compiled):
            return UNFIT
        for one in (one for one in compiled if one not in self.bound):
            self.bound[one] = one.version.bind(program.heap, program.workspace)
        # The least general is the fastest, and of those the latest is the likeliest.
        ranked = list(reversed(compiled))
        ranked.sort(key=lambda one: (one.is_rare, len(lin.typical_sizes(one.function))))
        new = [self.bound[one] for one in ranked if self.bound[one] not in self.versions]
        self.versions[:] = [self.bound[one] for one in ranked]
        return program.workspace.first_result(new, arguments)

    def interpret(self, arguments: Sequence[Any]) -> Any:
        segment = self.segment
        function = segment.partitioned or segment.function
        if function not in self.interpreters:
            self.interpreters[function] = translate(function, self.program)
        try:
            result = self.interpreters[function](*arguments)
        except Exception:
            if not self.has_raised:  # after that, restoring weights each time would stall calls
                self.has_raised = True
                self.interpreters.pop(function, None)  # it holds those that it has read
            raise
        is_rehearsed = self.program.workspace.compiled_for is not None
        segment.interpreted += function is segment.function and not is_rehearsed
        return result
