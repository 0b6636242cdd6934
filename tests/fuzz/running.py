"""Runs a case on torch and along each of its routes, and compares all that a caller can see."""

import io
import itertools
import linecache
import re
import sys
import traceback
import types
from random import Random

import numpy as np
import torch

import verglas
from tests.fuzz.programs import PARAMETERS, SETTABLE
from tests.support import archive_of, difference, plain
from verglas.dialects.literals import leaves, map_leaves

_NUMBERS = itertools.count()
_LOST_VALUE = re.compile(
    r'but got None|INTERNAL ASSERT FAILED at "\S*/ivalue\.h"'
    # An operator that takes a list may say this of an empty one, which is the program's fault.
    r"|no tensor arguments .* schema aten::(?!_?cat|\w*stack|_foreach)"
)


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


def _image(random):
    shape = [random.choice([0, 1, 1, 1, 2, 2]), random.randint(1, 4), random.randint(1, 4)]
    if random.random() < 0.3:
        return _array(random, (shape[0], 4, *shape[1:]), "dense")
    return _array(random, (*shape, 4), "dense").transpose(0, 3, 1, 2)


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
        "seq": _array(random["seq"], (random["seq"].choice([0, 0, 1, 1, 2, 3, 5]), 4), "dense"),
        "image": _image(random["image"]),
    }
    return [values[name] for name in PARAMETERS]


def observe(model, steps, route, absent):
    """For each step, what it returned or that it raised, and the arrays that the caller has.

    verglas adds to `absent` each step and attribute that it has no slot for, and torch skips those.
    """
    held = []
    for step, (action, details) in enumerate(steps):
        seen = {}
        if action in ("transform", "copy", "recompile"):
            held = []  # they would alias the original's state, and not the copy's
            if isinstance(model, verglas.Module):
                model = getattr(route, action)(model)
        elif action == "set":
            random = Random(details)
            for name in dict.fromkeys([*route.preserve, *random.sample(SETTABLE, 4)]):
                value = _value(random, name)
                try:
                    if (step, name) not in absent:
                        held += _exchange(model, name, value, name in route.preserve)
                except AttributeError:
                    if name in route.preserve or isinstance(model, Reference):
                        raise
                    absent.add((step, name))
        elif action == "reseed":
            model[action](details)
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


def _value(random, name):
    vector, number = _array(random, (4,), "dense"), random.randrange(4)
    return {
        "v": vector,
        "k": number,
        "on": number < 2,
        "vs": [vector] * min(number, 2),
        "o": vector if number else None,
        "d": {"p": vector} if number else {},
        "log": _array(random, (number, 4), random.choice(["dense", "transposed"])),
        "p": (vector, number),
    }[name]


def _exchange(model, name, new, is_preserved):
    """Sets an attribute, and gives the arrays of its new value and, if preserved, of its old one.

    What a slot that is merely kept holds may have been folded elsewhere, so nobody writes to it.
    """
    if isinstance(model, Reference):
        old = map_leaves(model.twin, getattr(model.module, name))
        setattr(model.module, name, map_leaves(model.twin, new))
    else:
        old = model[name]
        setattr(model, name, new)
    return [leaf for leaf in leaves([old] * is_preserved + [new]) if isinstance(leaf, np.ndarray)]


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
        unused = Reference(archive)
    except Exception as error:
        raise Rejected(str(error)) from error
    references = {}
    for route in case.routes:
        absent = set()
        try:
            observed = list(observe(verglas.load(io.BytesIO(archive)), case.steps, route, absent))
        except Exception:
            return f"{route}\n{traceback.format_exc(-6)}"
        if (key := frozenset(absent)) not in references:
            reference = Reference(archive) if references else unused
            references[key] = list(observe(reference, case.steps, route, absent))
        wanted = references[key]
        # torch's interpreter can move a variable away in a nested loop and then use what is left.
        if any(_LOST_VALUE.search(error) for _, error in wanted if error):
            raise Rejected("torch lost a value")
        # Each `[::2]` doubles a stride, even of an axis that has one element left.
        if any("cannot be represented as a SymInt" in error for _, error in wanted if error):
            raise Rejected("a stride overflowed in torch")
        if counts is not None:
            counts["routes"] += 1
            counts["steps"] += len(wanted)
            counts["steps that raise"] += sum(error is not None for _, error in wanted)
        for step, ((got, ours), (want, theirs)) in enumerate(zip(observed, wanted, strict=True)):
            if _differs(got, want) and (found := difference(got, want, where=f"step {step}")):
                return "\n".join(filter(None, [str(route), found, ours, theirs]))
    return None
