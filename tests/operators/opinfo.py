"""Checks verglas against the operator and module samples that ship inside torch.

Run it as `python -m tests.operators.opinfo`. Each sample is traced and saved, and torch's own run
of that archive is the oracle. An operator gets the worst verdict among its samples. Their order is
shuffled but fixed, so `--skip 3` selects samples that `--samples 3` never sees.
`--probe strides` feeds each sample in several memory layouts and also compares the results'
strides, which decide what `view`, `flatten` and `as_strided` do next.
`--probe dynamic` compiles each sample for inputs of any size and runs it at several. It also lists
the operators that pin a size or branch on one, which is right but slow.
`--probe gradients` wraps each sample in a model that differentiates a weighted sum of its results,
and `--probe curvature` in one that differentiates those gradients again.
"""

import argparse
import faulthandler
import io
import random
import sys
import warnings
from collections import Counter
from functools import cache, partial
from itertools import islice
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np
import torch
from torch.utils._pytree import tree_flatten, tree_leaves, tree_unflatten
from xdsl.utils.exceptions import VerifyException

import verglas
from tests.operators import differentiated, dynamic
from tests.support import at_stage, difference, plain

VERDICTS = ("pass", "branches", "pins", "unsupported", "crash", "WRONG")  # from best to worst
MODES = ("load", "numpy", "native", "full", "torch")
ORDERS = {"gradients": 1, "curvature": 2}
POOL = 100  # the samples of each operator that are shuffled
TOLERANCES = {"bfloat16": 5e-2, "float16": 1e-2, "float32": 1e-4, "complex64": 1e-4}
UNINITIALIZED = {"empty", "empty_like", "empty_permuted", "empty_strided", "new_empty"}
UNINITIALIZED |= {"new_empty_strided", "resize_", "resize_as_"}
# These would change the shape of the caller's array, so they get a copy.
RESHAPING = {"as_strided", "squeeze", "t", "transpose", "unsqueeze"}
# The LAPACK build chooses the signs or the order of these results.
NOT_UNIQUE = {"linalg.eig", "linalg.eigh", "linalg.eigvals", "linalg.svd", "svd"}
# Torch trusts that the sizes of these operators' arguments agree, and reads beyond them if not.
UNCHECKED_SIZES = {"nn.functional.ctc_loss", "nn.CTCLoss", "_segment_reduce.offsets", "as_strided"}


class Sample(NamedTuple):
    make: Any
    """Gives the function or the module."""
    args: tuple
    kwargs: dict


class Case(NamedTuple):
    archive: bytes
    inputs: list
    outputs: list
    inputs_after: list
    arrange: Any = None
    """Lays the inputs out, if strides are probed."""
    strides: Any = None


class Outcome(NamedTuple):
    verdict: str
    detail: str = ""


class Traceable(torch.nn.Module):
    """Takes a sample's tensors as inputs, fixes its other arguments and flattens its results."""

    def __init__(self, sample):
        super().__init__()
        self.target = sample.make()
        self.leaves, self.structure = tree_flatten((sample.args, sample.kwargs))

    def forward(self, *tensors):
        given = iter(tensors)
        leaves = [next(given) if torch.is_tensor(leaf) else leaf for leaf in self.leaves]
        args, kwargs = tree_unflatten(leaves, self.structure)
        return tuple(x for x in tree_leaves(self.target(*args, **kwargs)) if x is not None)


def on_a_copy(change, x, *args, **kwargs):
    copy = x.clone()
    return change(copy, *args, **kwargs), copy


def operator_samples(info, dtype, in_place):
    unstable = info.has_nondeterministic_output or info.name in UNINITIALIZED | NOT_UNIQUE
    if not unstable and info.supports_dtype(dtype, "cpu"):
        make = info.get_inplace if in_place else info.get_op
        if in_place and info.name in RESHAPING:
            make = partial(partial, on_a_copy, info.get_inplace())
        for sample in info.sample_inputs("cpu", dtype):
            yield Sample(make, (sample.input, *sample.args), sample.kwargs)


def module_samples(info, dtype):
    def build(given):
        return info.module_cls(*given.args, **given.kwargs).to(dtype).eval()

    if dtype.is_floating_point:
        for sample in info.module_inputs_func(info, "cpu", dtype, False, False):
            if (call := sample.forward_input) is not None:
                yield Sample(partial(build, sample.constructor_input), call.args, call.kwargs)


@cache
def database(which):
    """For each name, a function from a dtype to its samples. Importing them takes seconds."""
    if which == "modules":
        from torch.testing._internal.common_modules import module_db

        return {info.name: partial(module_samples, info) for info in module_db}
    from torch.testing._internal.common_methods_invocations import op_db

    samples = partial(operator_samples, in_place=which == "inplace")
    return {info.full_name: partial(samples, info) for info in op_db}


def in_order(array, order):
    return array.transpose(order).copy().transpose(np.argsort(order))


def contiguous(array, _=0):
    return array.copy()


def channels_last(array, _=0):
    return in_order(array, [0, *range(2, array.ndim), 1]) if array.ndim > 1 else array.copy()


def shuffled(array, position):
    axes = random.Random(f"{array.shape} {position}").sample(range(array.ndim), array.ndim)
    return in_order(array, axes) if axes else array.copy()


def first_only(array, position):
    return array.copy() if position else channels_last(array)


def all_but_first(array, position):
    return channels_last(array) if position else array.copy()


def with_gaps(array, _=0):
    return channels_last(np.repeat(array, 2, -1))[..., ::2] if array.ndim else array.copy()


ARRANGEMENTS = (contiguous, channels_last, shuffled, first_only, all_but_first, with_gaps)


def copies(arrays, arrange=None):
    return [(arrange or contiguous)(array, position) for position, array in enumerate(arrays)]


def steps(x):
    """The strides, in elements, of the axes along which there is somewhere to go."""
    strides = x.stride() if torch.is_tensor(x) else [n // x.itemsize for n in x.strides]
    return [
        step if n > 1 and all(x.shape) else None for n, step in zip(x.shape, strides, strict=True)
    ]


def as_tensor(array):
    if array.dtype == ml_dtypes.bfloat16:
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)


def run_in_torch(module, *arrays):
    return tuple(plain(torch.detach(x)) for x in module(*map(as_tensor, arrays)))


def first_difference(got, want, where):
    if not isinstance(got, tuple | list) or len(got) != len(want):
        return f"expected {len(want)} {where}s, got {got!r:.60}"
    for i, (ours, theirs) in enumerate(zip(got, want, strict=True)):
        tolerance = TOLERANCES.get(theirs.dtype.name, 1e-7)
        # Large elements carry their rounding error into small ones.
        fault = difference(ours, theirs, tolerance, f"{where} {i}", lambda top: max(1, top / 100))
        if fault:
            return fault
    return None


def record(sample):
    """What torch does with a sample. None if it fails, is random, or changes when traced."""
    stream = io.BytesIO()
    try:
        torch.manual_seed(0)
        module = Traceable(sample).eval()
        inputs = [plain(leaf) for leaf in module.leaves if torch.is_tensor(leaf)]
        eager = run_in_torch(module, *copies(inputs))
        example = tuple(map(as_tensor, copies(inputs)))
        torch.jit.save(torch.jit.trace(module, example, check_trace=False), stream)
        oracle, after = torch.jit.load(io.BytesIO(stream.getvalue())), copies(inputs)
        random_state = torch.get_rng_state()
        outputs = run_in_torch(oracle, *after)
    except Exception:  # what torch cannot do is outside the suite
        return None
    is_random = not torch.equal(random_state, torch.get_rng_state())
    if not outputs or is_random or first_difference(outputs, eager, "output"):
        return None
    return Case(stream.getvalue(), inputs, outputs, after)


def with_derivative(case, order):
    """The case of a model that gives derivatives of the sample, if torch has them."""
    after = copies(case.inputs)
    try:
        archive = differentiated.archive(case.archive, case.inputs, case.outputs, order)
        outputs = run_in_torch(torch.jit.load(io.BytesIO(archive)), *after)
    except Exception:  # what torch cannot do is outside the suite
        return None
    finally:
        torch.set_grad_enabled(False)
    return Case(archive, case.inputs, outputs, after)


def rearranged(case, arrangements):
    """The case for each distinct layout of its inputs that torch accepts."""
    seen = set()
    for arrange in arrangements:
        after = copies(case.inputs, arrange)
        layout = tuple(array.strides for array in after)
        if layout in seen:
            continue
        seen.add(layout)
        try:
            results = torch.jit.load(io.BytesIO(case.archive))(*map(as_tensor, after))
        except RuntimeError:  # such as a traced `view` that these strides do not allow
            continue
        outputs = tuple(plain(torch.detach(x)) for x in results)
        if not first_difference(outputs, case.outputs, "output"):
            yield Case(case.archive, case.inputs, outputs, after, arrange, [*map(steps, results)])


def build(archive, mode):
    if mode == "torch":
        return partial(run_in_torch, torch.jit.load(io.BytesIO(archive)))
    model = verglas.load(io.BytesIO(archive))
    if mode == "full":
        return verglas.compile(model, require_full_compilation=True)
    return at_stage(model, mode)


def judge(case, mode):
    return judge_model(case, partial(build, case.archive, mode))


def judge_model(case, make_model):
    inputs = copies(case.inputs, case.arrange)
    try:
        outputs = make_model()(*inputs)
    except Exception as error:
        verdict = "unsupported" if isinstance(error, verglas.UnsupportedError) else "crash"
        return Outcome(verdict, f"{type(error).__name__}: {' '.join(str(error).split()):.160}")
    fault = first_difference(outputs, case.outputs, "output")
    fault = fault or first_difference(inputs, case.inputs_after, "written input")
    if case.arrange and not fault and (found := [*map(steps, outputs)]) != case.strides:
        fault = f"{case.arrange.__name__} inputs give strides {found}, not {case.strides}"
    return Outcome("WRONG", fault) if fault else Outcome("pass")


def at_other_sizes(case):
    """The case for each resizing of its inputs that torch accepts."""
    oracle = torch.jit.load(io.BytesIO(case.archive))
    for inputs in dynamic.resized(case.inputs):
        after = copies(inputs)
        try:
            with torch.jit.optimized_execution(False):
                outputs = run_in_torch(oracle, *after)
        except (RuntimeError, IndexError, ValueError):
            continue
        yield Case(case.archive, inputs, outputs, after)


def judge_dynamic(case, mode, resizes):
    make_model = cache(partial(build, case.archive, mode))
    with dynamic.every_axis_dynamic():
        if (outcome := judge_model(case, make_model)).verdict != "pass":
            return outcome
        try:
            found = dynamic.weaknesses(make_model())
        except VerifyException as error:
            return Outcome("crash", f"invalid lin: {error}"[-200:])
        for other in at_other_sizes(case) if resizes and "pins" not in found else ():
            if (outcome := judge_model(other, make_model)).verdict != "pass":
                shapes = [array.shape for array in other.inputs]
                return outcome._replace(detail=f"at {shapes}: {outcome.detail}")
    shapes = str([array.shape for array in case.inputs])
    return worst([Outcome(verdict, shapes) for verdict in ("pass", *found)])


def check(which, name, dtype, mode, count, skip=0, probe=None):
    """The outcome of each usable sample among `count` of one operator or module."""
    for seed in (random.seed, np.random.seed, torch.manual_seed):
        seed(0)
    outcomes = []
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):
        pool = list(enumerate(islice(database(which)[name](dtype), POOL)))
        random.Random(name).shuffle(pool)
        for index, sample in pool[skip : skip + count]:
            recorded = record(sample)
            if recorded and probe in ORDERS:
                recorded = with_derivative(recorded, ORDERS[probe])
            if not recorded:
                continue
            for case in rearranged(recorded, ARRANGEMENTS) if probe == "strides" else [recorded]:
                if probe == "dynamic":
                    verdict, detail = judge_dynamic(case, mode, name not in UNCHECKED_SIZES)
                else:
                    verdict, detail = judge(case, mode)
                outcomes.append(Outcome(verdict, f"sample {index}: {detail}"))
    return outcomes


def worst(outcomes):
    return max(outcomes, key=lambda outcome: VERDICTS.index(outcome.verdict))


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--db", choices=["ops", "inplace", "modules"], default="ops")
    parser.add_argument("--ops", help="comma-separated names, such as add,nn.functional.relu")
    parser.add_argument("--dtype", default="float32")
    parser.add_argument("--samples", type=int, default=3, metavar="N", help="samples per operator")
    parser.add_argument("--skip", type=int, default=0, metavar="K", help="pass over K samples")
    parser.add_argument("--mode", choices=MODES, default="load")
    parser.add_argument("--probe", choices=["strides", "dynamic", *ORDERS])
    parser.add_argument("--min", type=float, default=0.0, metavar="FRACTION", help="that must pass")
    options = parser.parse_args()
    if not isinstance(getattr(torch, options.dtype, None), torch.dtype):
        parser.error(f"unknown dtype {options.dtype}")
    if options.samples < 1 or options.skip < 0:
        parser.error("--samples must be positive and --skip must not be negative")
    if options.probe == "dynamic" and options.mode in ("load", "torch"):
        parser.error("--probe dynamic needs a mode that compiles")
    options.names = dict.fromkeys(options.ops.split(",") if options.ops else database(options.db))
    if unknown := [name for name in options.names if name not in database(options.db)]:
        parser.error(f"not in the {options.db} database: {', '.join(unknown)}")
    return options


def main():
    options = parse_options()
    faulthandler.enable()
    torch.set_num_threads(1)
    dtype, totals, samples = getattr(torch, options.dtype), Counter(), 0
    selection = options.mode, options.samples, options.skip, options.probe
    for name in options.names:
        if outcomes := check(options.db, name, dtype, *selection):
            verdict, detail = worst(outcomes)
            totals[verdict] += 1
            samples += len(outcomes)
            if verdict != "pass":
                print(f"{verdict:11} {name}  {detail}", flush=True)
    eligible = totals.total()
    fraction = (totals["pass"] + totals["branches"] + totals["pins"]) / max(eligible, 1)
    counts = " ".join(f"{verdict}={totals[verdict]}" for verdict in VERDICTS)
    listed = f"{options.db}={len(options.names)}"
    print(f"{listed} eligible={eligible} samples={samples} {counts} ({fraction:.1%})")
    return int(not eligible or totals["WRONG"] + totals["crash"] > 0 or fraction < options.min)


if __name__ == "__main__":
    sys.exit(main())
