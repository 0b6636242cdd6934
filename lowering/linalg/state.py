"""The state of an exported module: which values it can take, and so which globals it needs.

What is assumed about the state when a method is called must hold for the current state, and again
after every exported method. Tracing is repeated, with weaker assumptions, until it does.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from xdsl.dialects import func

from verglas.dialects import script
from verglas.dialects.literals import Ref, View, leaves, literal_key
from verglas.lowering.kernel import Node
from verglas.lowering.linalg.facts import ANY_INT, MOST_LISTED, Domain
from verglas.lowering.linalg.graph import BranchingRecorder, Load
from verglas.lowering.linalg.numbers import Flag, is_real, node_of, real
from verglas.lowering.linalg.worlds import Held, origins_of
from verglas.lowering.refusal import Refusal
from verglas.lowering.symbolic import Symbolic, unwrap
from verglas.lowering.traced import Traced
from verglas.operators import dtypes
from verglas.operators import primitives as p
from verglas.operators.primitives import Spec
from verglas.state.heap import Heap
from verglas.state.objects import Instance

Path = tuple[Any, ...]
"""A slot or a symbol, and then the keys within containers."""

# An int that grows by at most `_COUNTER_STEP` a call stays below the limit for 2^40 calls.
_COUNTER, _COUNTER_STEP = Domain(0, 2**56), 2**16


@dataclass(eq=False)
class Place:
    """A tensor or a number in the state. Unless it is `varying`, a number is a constant."""

    name: str
    initial: Any
    varying: bool = False
    mutable: bool = False
    rebound: bool = False
    entangled: bool = False
    """Whether a tensor may share memory or change its layout, so that it must not be written."""
    domain: Domain = ANY_INT
    reached: Domain = ANY_INT
    growths: int = 0

    def __post_init__(self) -> None:
        if isinstance(self.initial, int):
            self.domain = self.reached = Domain.of(int(self.initial))

    @property
    def array(self) -> Any:
        return np.asarray(self.initial)

    def widen(self, patience: int) -> bool:
        """Whether an int's domain has to change, given the values that the methods reached.

        After `patience` exact steps it tries a long progression, and keeps the part of that which
        the current value leads to: a ring buffer's positions, say. A guess must still hold.
        """
        reached, domain, start = self.reached, self.domain, int(self.initial)
        self.reached = Domain.of(start)
        counts = domain is _COUNTER and reached.low >= 0
        holds = reached <= domain or (counts and reached.high <= domain.high + _COUNTER_STEP)
        was_trial = self.growths == patience + 1
        if holds and not was_trial:
            return False
        self.growths, self.varying = self.growths + 1, True
        if reached.listed is None or self.growths > patience + 4:
            is_first = domain is not _COUNTER and reached.low >= 0
            self.domain, self.growths = _COUNTER if is_first else ANY_INT, patience + 4
        elif was_trial:
            self.domain = _run_around(start, reached.listed, domain)
        elif self.growths == patience + 1:
            self.domain = _progression(reached | domain)
        else:
            self.domain = reached | domain
        return True


def _progression(known: Domain) -> Domain:
    assert known.listed is not None
    step = int(np.gcd.reduce(np.diff(known.listed)))
    first = known.low % step if 0 <= known.low < step * MOST_LISTED // 2 else known.low
    if not Domain(first, first + step * MOST_LISTED) <= ANY_INT:
        return known
    return Domain.of(first + step * np.arange(MOST_LISTED)) | known


def _run_around(start: int, values: Any, trial: Domain) -> Domain:
    gaps = np.diff(values)
    runs = np.split(values, np.flatnonzero(gaps > gaps.min(initial=2**62)) + 1)
    run = Domain.of(next(run for run in runs if start in run))
    if run.high < trial.high:
        return run
    return _COUNTER if run.low >= 0 else ANY_INT


class State:
    def __init__(self, heap: Heap, functions: Sequence[func.FuncOp]) -> None:
        self.heap = heap
        self.changed = False
        self.roots: dict[Hashable, Any] = {
            (Ref(name), declared.key): value
            for name, owner in heap.symbols.items()
            if isinstance(owner, Instance)
            for declared, value in owner.items()
        }
        ops = [op for function in functions for op in function.walk()]
        literals = [op.value.data for op in ops if isinstance(op, script.ConstantOp)]
        for leaf in leaves(literals):
            if isinstance(leaf, Ref | View) and not isinstance(heap.value(leaf), Instance):
                self.roots[leaf] = heap.value(leaf)
        self.stores = [op for op in ops if isinstance(op, script.SetAttrOp)]
        self.places: dict[Path, Place] = {}
        tensors: dict[int, Place] = {}
        seen: set[int] = set()
        for key, root in self.roots.items():
            for path, value in _contents(root, (key,), seen):
                place = Place(_name(path), value, varying=isinstance(value, np.ndarray))
                self.places[path] = tensors.setdefault(id(value), place) if place.varying else place
        for place in tensors.values():
            others = (other.initial for other in tensors.values() if other is not place)
            place.entangled = any(np.may_share_memory(place.initial, other) for other in others)

    def distinct(self) -> list[Place]:
        return list(dict.fromkeys(self.places.values()))

    def on_entry(
        self, recorder: BranchingRecorder
    ) -> tuple[dict[Hashable, Any], dict[Place, Node]]:
        """Stand-ins for the state, and the value that each global has."""
        values = {place: _loaded(recorder, place) for place in self.distinct()}
        containers: dict[int, Any] = {}

        def build(value: Any, path: Path) -> Any:
            if isinstance(value, Instance):
                return Ref(self.heap.names[id(value)])
            if not isinstance(value, list | tuple | dict):
                return values[self.places[path]] if path in self.places else value
            if id(value) not in containers or isinstance(value, tuple):
                items = {key: build(item, (*path, key)) for key, item in _items(value)}
                containers[id(value)] = (
                    items if isinstance(value, dict) else type(value)(items.values())
                )
            return containers[id(value)]

        state = {key: build(value, (key,)) for key, value in self.roots.items()}
        return state, {place: node_of(recorder, x) for place, x in values.items() if place.varying}

    def on_exit(self, recorder: BranchingRecorder, state: dict[Hashable, Any]) -> dict[Place, Node]:
        """The new value of each global. Weakens the assumptions that this state breaks."""
        exit_ = _Exit(self, recorder)
        for key, value in self.roots.items():
            exit_.compare(value, state[key], (key,))
        return exit_.nodes

    def weaken(self, place: Place, assumption: str) -> None:
        self.changed |= not getattr(place, assumption)
        setattr(place, assumption, True)

    def has_settled(self, patience: int) -> bool:
        """After all methods were traced: whether the assumptions held."""
        ints = [place for place in self.distinct() if type(place.initial) is int]
        widened = [place.widen(patience) for place in ints]
        changed, self.changed = self.changed, False
        return not any([changed, *widened])

    def refusal(self, path: Path, problem: str) -> Refusal:
        def assigns(op: script.SetAttrOp) -> bool:
            return bool((script.literal_of(op.receiver), op.key) == path[0])

        culprit = next(filter(assigns, reversed(self.stores)), None)
        return Refusal(f"the state {_name(path)!r} {problem}", culprit)


_WARM_UP = "; if it does so only on the first call, call the model once before exporting it"


class _Exit:
    def __init__(self, state: State, recorder: BranchingRecorder) -> None:
        self.state, self.recorder = state, recorder
        self.nodes: dict[Place, Node] = {}
        self.tensors: dict[Place, Traced] = {}
        self.partners: dict[int, Any] = {}

    def compare(self, old: Any, new: Any, path: Path) -> None:
        state = self.state
        if isinstance(old, list | dict) and isinstance(new, list | dict):
            is_known = id(old) in self.partners
            pairs = (old, new), (new, old)
            if any(self.partners.setdefault(id(a), b) is not b for a, b in pairs):
                raise state.refusal(path, "is a container that is not always shared in one way")
            if is_known:
                return
        if isinstance(old, list | tuple | dict) and type(old) is type(new):
            if [key for key, _ in _items(old)] != [key for key, _ in _items(new)]:
                raise state.refusal(path, f"changes its length or keys{_WARM_UP}")
            for key, item in _items(old):
                self.compare(item, new[key], (*path, key))
        elif isinstance(old, np.ndarray) and isinstance(new, Traced) and not is_real(new):
            self.tensor(state.places[path], new, path)
        elif type(new) in _STAND_INS.get(type(old), ()) and is_real(old) == is_real(new):
            self.number(state.places[path], new, path)
        elif isinstance(new, Traced | Symbolic) or new != self.literal(old):
            raise state.refusal(path, f"changes in a way that no global can hold{_WARM_UP}")

    def literal(self, value: Any) -> Any:
        if isinstance(value, Instance):
            return Ref(self.state.heap.names[id(value)])
        return object() if isinstance(value, np.ndarray | list | tuple | dict) else value

    def number(self, place: Place, new: Any, path: Path) -> None:
        if type(place.initial) is int:
            place.reached |= self.recorder.symbols.facts.image(unwrap(new))
        elif isinstance(new, Traced | Flag) or literal_key(new) != literal_key(place.initial):
            if isinstance(place.initial, bool) and len(path) > 1:
                raise self.state.refusal(path, "is a bool that changes inside a container")
            self.state.weaken(place, "varying")
        if place.varying:
            self.nodes[place] = node_of(self.recorder, new)

    def tensor(self, place: Place, new: Traced, path: Path) -> None:
        state, old = self.state, place.initial
        if (unwrap(new.shape), new.dtype) != (old.shape, old.dtype):
            before, after = (f"{x.dtype}{list(x.shape)}" for x in (old, new))
            how = (
                "follows a dynamic size" if before == after else f"changes from {before} to {after}"
            )
            raise state.refusal(path, how + _WARM_UP)
        twin = self.tensors.setdefault(place, new)
        if (twin.cell, twin.views) != (new.cell, new.views):  # one tensor in two slots, so far
            state.weaken(place, "entangled")
            state.places[path] = Place(_name(path), old, varying=True, entangled=True)
            state.changed = True
            return
        if new.views or origins_of(new.cell) != {place}:
            state.weaken(place, "rebound")
            if not (new.is_contiguous and old.flags.c_contiguous):
                place.entangled = True
        for other, held in self.tensors.items():
            if other is not place and held.cell is new.cell:
                place.entangled = other.entangled = True
        self.nodes[place] = node_of(self.recorder, new)


_STAND_INS: dict[type, tuple[type, ...]] = {
    bool: (bool, Flag),
    int: (int, Symbolic),
    float: (float, Traced),
}


def _loaded(recorder: BranchingRecorder, place: Place) -> Any:
    if not place.varying:
        return place.initial
    array, graph = place.array, recorder.kernel
    node = graph.placed(Load(Spec(array.shape, array.dtype), place=place))
    match place.initial:
        case bool():
            number = graph.apply(p.Cast(dtypes.INT64), [node], Spec((), dtypes.INT64))
            return Flag(recorder.symbols.symbol(number, Domain.of([0, 1])))
        case int():
            return recorder.symbols.symbol(node, place.domain, place.initial)
        case float():
            return real(recorder, node)
    layout = np.empty(array.shape, array.dtype) if place.rebound else array
    return Traced(recorder, Held(node, layout, origins=frozenset([place])))


def _items(container: Any) -> Any:
    return container.items() if isinstance(container, dict) else enumerate(container)


def _contents(value: Any, path: Path, seen: set[int]) -> Iterator[tuple[Path, Any]]:
    """The tensors and numbers in a value. A shared container counts once."""
    if isinstance(value, np.ndarray | int | float):
        yield path, value
    elif isinstance(value, tuple) or (isinstance(value, list | dict) and id(value) not in seen):
        seen.add(id(value))
        for key, item in _items(value):
            yield from _contents(item, (*path, key), seen)


def _name(path: Path) -> str:
    root, *keys = path
    owner, *slot = root if isinstance(root, tuple) else [root]
    return ".".join(map(str, [owner.symbol, *slot, *keys])).removeprefix("self.")
