"""Runs a case on torch and along its route, and compares all that a caller can see."""

import io
import itertools
import linecache
import sys
import traceback
import types
from random import Random

import numpy as np
import torch

import verglas
from tests.fuzz.programs import PARAMETERS
from tests.support import archive_of, difference, plain
from verglas.dialects.literals import leaves, map_leaves

_NUMBERS = itertools.count()


class Rejected(Exception):
    """torch cannot script, save, load or run the program."""


def archive_from(source):
    """The archive of the `model` that the source defines."""
    # torch reads classes from their module's source, and remembers them by name.
    module = types.ModuleType(f"generated{next(_NUMBERS)}")
    name = module.__file__ = f"{module.__name__}.py"
    linecache.cache[name] = (len(source), None, source.splitlines(keepends=True), name)
    sys.modules[module.__name__] = module
    try:
        exec(compile(source, name, "exec"), vars(module))
        return archive_of(module.model)
    finally:
        del sys.modules[module.__name__], linecache.cache[name]


class Reference:
    """A torch module that takes and gives arrays, which share the memory of its tensors."""

    def __init__(self, archive):
        self.module = torch.jit.load(io.BytesIO(archive))
        self.twins = {}

    def twin(self, value):
        if not isinstance(value, np.ndarray | torch.Tensor):
            return value
        if id(value) not in self.twins:
            other = torch.from_numpy(value) if isinstance(value, np.ndarray) else value.numpy()
            self.twins |= {id(value): other, id(other): value}
        return self.twins[id(value)]

    def __getitem__(self, method):
        def call(*arguments):
            try:
                with torch.no_grad(), torch.jit.optimized_execution(False):
                    result = getattr(self.module, method)(*map_leaves(self.twin, arguments))
            except (RuntimeError, IndexError, torch.jit.Error) as error:
                raise verglas.ProgramError(str(error)) from None
            return map_leaves(self.twin, result)

        return call


def _array(random, shape, layout, dtype=np.float32):
    larger = {"transposed": shape[::-1], "strided": [2 * size for size in shape]}.get(layout, shape)
    array = np.array(random.choices(range(-3, 4), k=int(np.prod(larger))), dtype).reshape(larger)
    if layout == "strided":
        return array[(*[slice(None, None, 2)] * len(shape), ...)]
    return array.T if layout == "transposed" else array


def _arguments(seeds, held):
    """`held` are the arrays that the caller has passed or got so far."""
    random = {name: Random(seed) for name, seed in seeds.items()}
    layouts = random["layout"].choices(["dense", "transposed", "strided"], [4, 2, 1], k=3)
    rows = random["rows"].choice([1, 2, 2, 3, 4, 4, 5, 6, 7, 8])
    x, y = (_array(random[name], (rows, 4), layouts.pop()) for name in "xy")
    shape = random["z"].choice([(), (rows,), (3, rows), (rows, 4), (2, rows, 3), (0, 2)])
    z = _array(random["z"], shape, layouts.pop(), random["z"].choice(["f4", "f4", "f8", "i8"]))
    floats = [array for array in held[-12:] if array.dtype == np.float32]
    vectors = [array for array in floats if array.shape == (4,)]
    matrices = [array for array in floats if array.shape[1:] == (4,) and len(array)]
    aliases = random["aliases"]
    match aliases.randrange(9):
        case 0:
            y = x
        case 1:
            whole = _array(aliases, (rows + 1, 4), "dense")
            x, y = whole[1:], whole[:-1]
        case 2:
            z = x.T
        case 3 if held:
            z = aliases.choice(held[-6:])
        case 4 if matrices:
            x = aliases.choice(matrices)
            y = _array(aliases, x.shape, "dense")

    def vector(random):
        return random.choice([_array(random, (4,), "dense")] * 2 + [x[0], *vectors[-1:]])

    values = {
        "x": x,
        "y": y,
        "z": z,
        "n": random["n"].randint(-1, 7),
        "g": float(random["g"].randint(-3, 3)),
        "flag": random["flag"].random() < 0.5,
        "name": random["name"].choice("pqs"),
        "given": [vector(random["given"]) for _ in range(random["given"].randint(0, 3))],
        "maybe": random["maybe"].choice([None, vector(random["maybe"])]),
    }
    return [values[name] for name in PARAMETERS]


def observe(model, steps, route):
    """For each step, what it returned or that it raised, and the arrays that the caller has."""
    held = []
    for action, details in steps:
        seen = {}
        if action in ("transform", "copy", "recompile"):
            held = []  # they would alias the original's state, and not the copy's
            if isinstance(model, verglas.Module):
                model = getattr(route, action)(model)
        elif action == "set":
            for name in route.preserve:
                held += _exchange(model, name, Random(details))
        elif action == "scribble":
            for index, array in enumerate(held[-1 - details % 16 :]):
                array[...] = (details + index) % 7 - 2
        else:
            arguments = [] if action == "peek" else _arguments(details, held)
            try:
                seen["result"] = model[action](*arguments)
            except verglas.ProgramError as error:
                seen["result"], seen["error"] = "an error", str(error)
            reached = [*leaves(arguments), *leaves(seen["result"])] * (action != "peek")
            held += [leaf for leaf in reached if isinstance(leaf, np.ndarray)]
            # Rounded results stay out of later calls.
            held = [array for array in held[-16:] if _is_whole(array)]
        sharing = [np.shares_memory(*pair) for pair in itertools.combinations(held[-10:], 2)]
        visible = {"result": seen.get("result"), "held": held}
        yield {**plain(visible), "sharing": sharing}, seen.get("error")


def _exchange(model, name, random):
    """Sets a preserved attribute, and gives the arrays of its old and its new value."""
    vector = _array(random, (4,), "dense")
    new = {"v": vector, "vs": [vector], "k": random.randrange(4), "on": random.random() < 0.5}[name]
    if isinstance(model, Reference):
        old = map_leaves(model.twin, getattr(model.module, name))
        setattr(model.module, name, map_leaves(model.twin, new))
    else:
        old = model[name]
        setattr(model, name, new)
    return [leaf for leaf in leaves([old, new]) if isinstance(leaf, np.ndarray)]


def _is_whole(array):
    return array.dtype.kind == "i" or not (array % 1).any()


def _differs(got, want):
    """Nearly everything is equal bit for bit, which is quicker to find out."""
    if isinstance(want, np.ndarray):
        is_alike = type(got) is np.ndarray and (got.shape, got.dtype) == (want.shape, want.dtype)
        return not (is_alike and got.tobytes() == want.tobytes())
    if isinstance(want, dict) and isinstance(got, dict):
        return _differs([*got.items()], [*want.items()])
    if isinstance(want, list | tuple) and type(got) is type(want):
        return len(got) != len(want) or any(map(_differs, got, want))
    return type(got) is not type(want) or got != want


def find_fault(case, counts=None):
    """The first difference from torch, or None."""
    try:
        archive = archive_from(case.source())
        reference = Reference(archive)
    except Exception as error:
        raise Rejected(str(error)) from error
    wanted = list(observe(reference, case.steps, case.route))
    # torch's interpreter can move a variable away in a nested loop and then use what is left.
    if any("but got None" in error for _, error in wanted if error):
        raise Rejected("torch lost a value")
    if counts is not None:
        counts["steps"] += len(wanted)
        counts["steps that raise"] += sum(error is not None for _, error in wanted)
    try:
        observed = observe(verglas.load(io.BytesIO(archive)), case.steps, case.route)
        for step, ((got, ours), (want, theirs)) in enumerate(zip(observed, wanted, strict=True)):
            if _differs(got, want) and (found := difference(got, want, where=f"step {step}")):
                return "\n".join(filter(None, [found, ours, theirs]))
    except Exception:
        return traceback.format_exc(-6)
    return None
