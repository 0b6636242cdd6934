"""What the function of a step works with: operands, loops, and expressions at a position."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from verglas.lowering.llvm.builder import Builder, Index, Value, unravel
from verglas.lowering.llvm.elements import cast, compute, register_type, stored_type
from verglas.lowering.llvm.fields import Access, Apply, Buffer, Expr, Literal, Sizes, dot, product
from verglas.lowering.llvm.schedule import Schedule, Step
from verglas.operators import sizes
from verglas.operators.dtypes import BOOL, HALVES, DType, Scalar
from verglas.operators.sizes import Size

_TASKS_PER_THREAD = 8


class Frame:
    """A function `(operands, first task, last task + 1)`.

    Its text names no buffer, so that steps which differ only in their buffers share one function.
    """

    def __init__(
        self, schedule: Schedule, step: Step, declarations: set[str], parallel: bool
    ) -> None:
        self.schedule = schedule
        self.parallel = parallel
        self.origins = step.buffers
        self.code = Builder(declarations, "ptr", "i64", "i64")
        self.operands: dict[Buffer | int | None, int] = {x: i for i, x in enumerate(self.origins)}
        """The slot of each buffer, then of symbols' values and of the status's address (None)."""
        self.task_count: Size = 1
        self._sizes: dict[Size, Index] = {}
        if any(access.operands for access in step.body.accesses):
            self._leave_after_failure()

    def _leave_after_failure(self) -> None:
        """An earlier step checked the indices. On an empty axis, not even a clamped one is safe."""
        text = f"load atomic i64, {self.operand(None)} monotonic, align 8"
        with self.code.when(self.code.effect("i64", 1, text).differs(0)):
            self.code.leave()

    def operand(self, key: Buffer | int | None) -> Value:
        slot = self.operands.setdefault(key, len(self.operands))
        return self.code.parameters[0].entry(slot, "i64" if isinstance(key, int) else "ptr")

    def size(self, size: Size) -> Index:
        if isinstance(size, int):
            return size
        if size in self._sizes:
            return self._sizes[size]
        value: Value = sizes.evaluate(size, self.operand)
        if not value.depth:  # else it holds a division, which stays within the present guard
            self._sizes[size] = value
        return value

    def sizes(self, values: Sequence[Size]) -> list[Index]:
        return list(map(self.size, values))

    def literal(self, value: Scalar, dtype: DType) -> Value:
        if dtype in HALVES:
            value = int(np.array(value, dtype).view(np.int16))
        return self.code.constant(register_type(dtype), value)  # type: ignore[arg-type]

    def tasks(self, counts: Sizes) -> Iterator[list[Index]]:
        """Nested loops whose iterations are independent. Threads share the outer ones."""
        if not self.parallel:
            yield from self.code.nest(self.sizes(counts))
            return
        enough, shared = _TASKS_PER_THREAD * self.schedule.threads, 0
        while shared < len(counts) and self.schedule.typical(product(counts[:shared])) < enough:
            shared += 1
        self.task_count = product(counts[:shared])
        for task in self.code.range(*self.code.parameters[1:]):
            outer = unravel(task, self.sizes(counts[:shared]))
            for inner in self.code.nest(self.sizes(counts[shared:])):
                yield outer + inner

    def mask(self, remaining: Index, lanes: int) -> Value:
        if isinstance(remaining, int):
            return self.code.sequence("i1", [int(lane < remaining) for lane in range(lanes)])
        count = remaining.intrinsic("smin", lanes).convert("trunc", "i32")
        return self.code.sequence("i32", range(lanes)) < count

    def store_mask(self, mask: Value) -> Value:
        """The same mask, but not as a constant.

        With AVX-512 and a constant mask of one lane, LLVM 22 stores a narrowed value at full width.
        """
        if not self.schedule.target.has("avx512f"):
            return mask
        return mask & self.code.parameters[0].differs(0)

    def vectors(self, size: Size, lanes: int) -> Iterator[tuple[Index, Value | None]]:
        """The start of each whole vector along an axis, and then of the rest, with its mask."""
        extent = self.size(size)
        whole = extent & -lanes
        for start in self.code.range(0, whole, lanes):
            yield start, None
        rest = extent - whole
        if isinstance(rest, Value) and lanes > 1:
            with self.code.when(rest > 0):
                yield whole, self.mask(rest, lanes)
        elif isinstance(rest, int) and rest:
            yield whole, self.mask(rest, lanes)


@dataclass
class Point:
    """A position in a step's shape, or a vector of consecutive ones along an axis."""

    frame: Frame
    position: Sequence[Index]
    axis: int = 0
    lanes: int = 1
    mask: Value | None = None
    shift: Sequence[int] = ()
    """Added to the position. Apart from it, neighbouring points share their address arithmetic."""
    values: dict[Expr, Value] = field(default_factory=dict)

    def value(self, expr: Expr) -> Value:
        """A scalar, if all lanes are sure to be equal."""
        if expr not in self.values:
            if isinstance(expr, Literal):
                self.values[expr] = self.frame.literal(expr.value, expr.dtype)
            elif isinstance(expr, Access):
                self.values[expr] = self.load(expr)
            else:
                self.values[expr] = self._apply(expr, *map(self.value, expr.operands))
        return self.values[expr]

    def _apply(self, expr: Apply, x: Value, *others: Value) -> Value:
        source = expr.operands[0].dtype
        match expr.function:
            case "select":
                return x.select(*others)
            case "cast":
                return cast(x, source, expr.dtype)
            case "clamp_index":
                return x.intrinsic("umin", *others)
            case "fma" if x.element == "float" and self.frame.schedule.target.has_fma:
                return x.multiply_add(*others)
            case "sort_key":
                greatest = np.iinfo(expr.dtype).max
                bits = x.convert("bitcast", register_type(expr.dtype))
                key = (bits < 0).select(0 - (bits & greatest), bits)
                return x.compare("uno", 0.0).select(self.frame.literal(greatest, expr.dtype), key)
        return compute(expr.function, source, x, *others)

    def perform(self, effects: Sequence[Expr]) -> None:
        for effect in effects:
            assert isinstance(effect, Apply)
            value = self.value(effect.operands[-1])
            if isinstance(place := effect.operands[0], Access) and effect.function == "store":
                self.store(place, value)
                continue
            failed = value ^ 1 if self.mask is None else (value ^ 1) & self.mask
            with self.frame.code.when(failed.any()):
                status = self.frame.operand(None)
                self.frame.code.effect("i64", 1, f"atomicrmw or {status}, i64 1 monotonic")

    def _offset(self, access: Access, origin: Size) -> tuple[Index, Index]:
        """The part of the first lane's offset that loops change, and the rest."""
        strides, frame = access.strides, self.frame
        fixed, moving = access.offset - origin, []
        for position, stride in zip(self.position, strides, strict=True):
            if isinstance(position, int):
                fixed += position * stride
            elif stride != 0:
                moving.append(position * frame.size(stride))
        if self.shift:
            fixed += dot(self.shift, strides)
        return sum(sorted(moving, key=lambda term: term.depth)), frame.size(fixed)

    def _step(self, access: Access) -> Size:
        return access.strides[self.axis] if self.lanes > 1 else 0

    def _lane_offsets(self, access: Access) -> Value:
        code = self.frame.code
        return code.sequence("i64", range(self.lanes)) * self.frame.size(self._step(access))

    def address(self, access: Access) -> Value:
        """Of the first lane, or of every lane if a computed offset differs among them."""
        assert access.buffer
        element = stored_type(access.dtype)
        origin = self.frame.origins[access.buffer]
        pointer = self.frame.operand(access.buffer)
        for offset in (*self._offset(access, origin), *map(self.value, access.operands)):
            pointer = pointer.at(offset, element)
        return pointer

    def _lane_pointers(self, access: Access, pointer: Value) -> list[Value]:
        element, step = stored_type(access.dtype), self._step(access)
        return [pointer.lane(i).at(self.frame.size(step * i), element) for i in range(self.lanes)]

    def load(self, access: Access, pure: bool = True) -> Value:
        code, step, lanes = self.frame.code, self._step(access), self.lanes
        if not access.buffer:
            number = code.index(sum(self._offset(access, 0)))
            return number if step == 0 else number + self._lane_offsets(access)
        pointer, element = self.address(access), stored_type(access.dtype)
        if pointer.lanes == 1 and step == 0:
            value = pointer.load(element, pure=pure)
        elif self.mask is not None:
            zeros = code.constant(element, 0).splat(lanes)
            name, pointer = self._masked("load", "gather", access, pointer, zeros)
            value = code.call(name, element, [pointer, self.mask, zeros], lanes)
        elif pointer.lanes == 1 and step == 1:
            value = pointer.load(element, lanes, pure)
        elif pointer.lanes == 1 and step == -1:
            value = pointer.at(1 - lanes, element).load(element, lanes, pure)
            value = value.shuffle(range(lanes)[::-1])
        else:
            scalars = [x.load(element, pure=pure) for x in self._lane_pointers(access, pointer)]
            value = code.vector(scalars, lanes)
        return value.differs(0) if access.dtype == BOOL else value

    def store(self, access: Access, value: Value) -> None:
        pointer = self.address(access)
        value = value.convert("zext", stored_type(access.dtype)).splat(self.lanes)
        if self.mask is not None:
            name, pointer = self._masked("store", "scatter", access, pointer, value)
            self.frame.code.call(name, "void", [value, pointer, self.frame.store_mask(self.mask)])
        elif self.lanes == 1 or self._step(access) == 1:
            pointer.store(value)
        else:
            for lane, place in enumerate(self._lane_pointers(access, pointer)):
                place.store(value.lane(lane))

    def _masked(
        self, dense: str, sparse: str, access: Access, pointer: Value, value: Value
    ) -> tuple[str, Value]:
        if pointer.lanes > 1 or self._step(access) != 1:
            dense, pointer = sparse, pointer.at(self._lane_offsets(access), value.element)
        return f"llvm.masked.{dense}.{value.suffix}.{pointer.suffix}", pointer
