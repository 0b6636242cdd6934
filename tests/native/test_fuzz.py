"""Set `VERGLAS_FUZZ_SEEDS=first:stop` for a longer campaign."""

import itertools
import os
import random

import numpy as np
import pytest

from tests.native import fenced
from tests.native.fenced import check_fenced
from tests.native.fuzzer import Fuzzer
from tests.native.graphs import Graph, check, single
from tests.native.test_elements import HALVES, samples
from tests.native.test_products import convolution, normal
from tests.native.test_winograd import uses_winograd
from verglas.lowering.llvm import program, sequence
from verglas.lowering.llvm.frame import Point
from verglas.lowering.llvm.program import Program
from verglas.lowering.llvm.target import NAMED_TARGETS
from verglas.operators import dtypes
from verglas.operators import primitives as p
from verglas.operators.primitives.pointwise import FUNCTIONS
from verglas.runtime.native.jit import prepared_module, target_machine

pytestmark = pytest.mark.filterwarnings("ignore:.*fork")
SEEDS = range(*map(int, os.environ.get("VERGLAS_FUZZ_SEEDS", "0:40").split(":")))
TARGETS = fenced.runnable_targets()


@pytest.fixture(params=TARGETS)
def target(request):
    return fenced.available(TARGETS[request.param])


@pytest.fixture(autouse=True)
def share_small_steps(monkeypatch):
    for module in (program, sequence):
        monkeypatch.setattr(module, "PARALLEL_CYCLES", 10)


@pytest.mark.parametrize("seed", SEEDS)
def test_random_graph_matches_numpy(seed):
    fuzzer = Fuzzer(seed, symbols=seed % 3)
    check(fuzzer.kernel, *fuzzer.calls, tolerance=0, threads=1 + seed % 2)


@pytest.mark.parametrize("seed", SEEDS)
def test_random_graph_stays_within_its_buffers(target, seed, request):
    number = list(TARGETS).index(request.node.callspec.params["target"])
    fuzzer = Fuzzer(seed + (number + 1) * 10**6, symbols=seed % 3)
    check_fenced(fuzzer.kernel, *fuzzer.calls, target=target, threads=1 + seed % 2)


@pytest.mark.parametrize("seed", SEEDS[::16])
def test_random_winograd_stays_within_its_buffers(target, seed):
    pick, graph = random.Random(seed).choice, Graph(symbols=2)
    n, m = graph.symbols
    inputs, outputs = pick([32, 33, 47]), pick([32, 33, 49])
    image = pick([lambda n, m: (m, inputs, n, 17), lambda n, m: (2, inputs, n, m)])
    weight = graph.constant(normal(outputs, inputs, 3, 3))
    kernel = graph.kernel(
        graph.apply(convolution(2, padding=2), graph.argument(image(n, m)), weight)
    )
    assert uses_winograd(kernel, target)
    calls = [(*x, normal(*image(*x))) for x in [(0, 1), (1, 0), (1, 1), (pick(range(2, 9)), 3)]]
    calls[-1][-1][0, 0, 1, 1] = np.nan
    check_fenced(kernel, *calls, target=target, tolerance=1e-5, threads=1 + seed % 2)


@pytest.mark.parametrize("dtype", [dtypes.FLOAT32, dtypes.FLOAT64, *HALVES], ids=str)
def test_functions_agree_on_every_target(target, dtype):
    graph, values = Graph(), samples(dtype)
    arguments = np.repeat(values, len(values)), np.tile(values, len(values))
    operands = [graph.argument(x.shape, dtype) for x in arguments]
    functions = {name: f.arity for name, f in FUNCTIONS.items() if "f" in f.categories}
    kernel = graph.kernel(*(graph.map(name, *(operands * 2)[:n]) for name, n in functions.items()))
    check_fenced(kernel, arguments, target=target, tolerance=1e-2 if dtype in HALVES else 1e-6)


def test_a_sum_after_a_product_reads_only_its_columns(target):
    graph = Graph(symbols=1)
    (n,) = graph.symbols
    a, b, c = map(graph.argument, [(31, 17), (17, n), (n,)])
    kernel = graph.kernel(graph.map("add", graph.apply(p.Matmul(), a, b), c))
    calls = [(n, normal(31, 17), normal(17, n), normal(n)) for n in (0, 1, 33, 40, 64)]
    check_fenced(kernel, *calls, target=target, tolerance=1e-5)


@pytest.mark.parametrize("typical", [0, 1])
def test_products_take_any_mix_of_empty_and_single_axes(target, typical):
    def shapes(n, m):
        return [(n, m), (m, n), (m, 9), (n, m, 4), (5, m, 3), (8, n, m)]

    graph = Graph(symbols=2, typical=(typical, typical))
    a, b, c, x, weight, y = map(graph.argument, shapes(*graph.symbols))
    products = [graph.apply(p.Matmul(), *pair) for pair in [(a, b), (b, a), (a, c), (y, b)]]
    kernel = graph.kernel(*products, graph.apply(convolution(1), x, weight))
    calls = [
        (*pair, *(normal(*shape).round() for shape in shapes(*pair)))
        for pair in itertools.product([0, 1, 17], repeat=2)
    ]
    check_fenced(kernel, *calls, target=target, threads=2)


def test_skipping_zeros_stays_within_its_buffers(target):
    graph, x = Graph(), normal(1, 33).round()
    rectified = graph.map("max", graph.argument(x.shape), graph.constant(np.float32(0)))
    weight = graph.constant(normal(33, 65).round())
    kernel = graph.kernel(graph.apply(p.Matmul(), rectified, weight))
    assert Program(kernel, target).schedule.steps[-1].tile.skips_zeros
    check_fenced(kernel, (x,), (-abs(x),), (abs(x) + 1,), target=target)


@pytest.mark.parametrize("primitive", [p.Gather(), p.Scatter("sum")], ids=str)
def test_no_index_fits_an_empty_axis(target, primitive):
    graph = Graph(symbols=2)
    n, m = graph.symbols

    def shapes(n, m):
        return [(n, 5), (m, 5)][: 1 + (primitive != p.Gather())]

    operands = *map(graph.argument, shapes(n, m)), graph.argument((m,), "int64")
    calls = [
        (n, m, *(normal(*shape) for shape in shapes(n, m)), np.full(m, index))
        for n, m, index in [(0, 1, 0), (0, 3, -1), (0, 2, 2**40), (0, 0, 0), (1, 1, 0), (1, 2, 1)]
    ]
    check_fenced(graph.kernel(graph.apply(primitive, *operands)), *calls, target=target)


def test_a_sort_may_want_nothing_or_everything(target):
    graph = Graph(symbols=2)
    n, m = graph.symbols
    order = graph.apply(p.Argsort(0), graph.argument((n,)))
    kernel = graph.kernel(graph.apply(p.Slice((0,), (m,), (1,)), order))
    calls = [(n, m, normal(n)) for n, m in [(0, 0), (5, 0), (1, 1), (129, 129), (512, 200)]]
    check_fenced(kernel, *calls, target=target)


@pytest.mark.parametrize("shift", [-1, 1])
def test_the_fences_stop_a_stray_read(target, shift, monkeypatch):
    load = Point.load

    def straying(point, access):
        stray = point.address(access).at(shift, "float")
        point.frame.code.effect("float", 1, f"load volatile float, {stray}")
        return load(point, access)

    monkeypatch.setattr(Point, "load", straying)
    with pytest.raises(AssertionError, match="the process ended with -11"):
        check_fenced(*single(p.Elementwise("neg"), normal(1)), target=target)


@pytest.mark.parametrize("cpu", NAMED_TARGETS)
@pytest.mark.parametrize("seed", range(2000, 2004))
def test_random_graph_compiles_for_every_target(cpu, seed):
    target = NAMED_TARGETS[cpu]
    machine = target_machine(target)
    text = Program(Fuzzer(seed, symbols=seed % 3).kernel, target).text()
    assert machine.emit_object(prepared_module(text, machine)).startswith(b"\x7fELF")
