"""Products of uint8 and int8, which are exact in int32."""

import os
import random
import re

import numpy as np
import pytest

from tests.native import fenced
from tests.native.fenced import check_fenced
from tests.native.graphs import Graph, check, single
from tests.native.test_products import convolution
from verglas.errors import ProgramError
from verglas.lowering.llvm import products, program, sequence, winograd_int8
from verglas.lowering.llvm.dots import portable
from verglas.lowering.llvm.program import Program
from verglas.lowering.llvm.target import INT8_TARGETS, NAMED_TARGETS, named_target
from verglas.operators import primitives as p
from verglas.operators.dtypes import FLOAT32, UINT8
from verglas.runtime.native.jit import prepared_module, target_machine

pytestmark = pytest.mark.filterwarnings("ignore:.*fork")
SEEDS = range(*map(int, os.environ.get("VERGLAS_FUZZ_SEEDS", "0:6").split(":")))
TARGETS = fenced.runnable_targets(NAMED_TARGETS | INT8_TARGETS)


@pytest.fixture(params=TARGETS)
def target(request, monkeypatch):
    for module in (program, sequence):
        monkeypatch.setattr(module, "PARALLEL_CYCLES", 10)
    return fenced.available(TARGETS[request.param])


def random_bytes(dtype, *shape):
    return np.random.default_rng(shape).integers(0, 256, shape, np.uint8).view(dtype)


def evaluated(primitive, *arrays):
    return primitive.evaluator(*arrays)(*arrays)


@pytest.mark.parametrize(
    ("op", "left", "right"),
    [
        (p.Matmul(), (2, 3, 1300), (1300, 5)),
        (p.Matmul(), (3, 0), (0, 5)),
        (convolution(2, groups=2), (2, 140, 5, 5), (6, 70, 3, 3)),
        (convolution(2, groups=24), (1, 24, 30, 30), (24, 1, 3, 3)),
    ],
)
def test_numpy_is_exact(op, left, right):
    extremes = np.full(left, 255, np.uint8), np.full(right, -127, np.int8)
    for a, b in (random_bytes(np.uint8, *left), random_bytes(np.int8, *right)), extremes:
        result = evaluated(op, a, b)
        assert result.dtype == op.infer(a, b).dtype == np.int32
        np.testing.assert_array_equal(result, evaluated(op, a.astype(np.int64), b.astype(np.int64)))
        check(*single(op, a, b, constants=(1,)), tolerance=0)


def test_the_signed_bytes_come_second():
    with pytest.raises(ProgramError, match="expected one dtype"):
        p.Matmul().infer(random_bytes(np.int8, 2, 2), random_bytes(np.uint8, 2, 2))


def requantized(graph, sums, channels):
    """What follows a statically quantized layer, with a scale for each channel."""

    def number(value):
        return graph.constant(np.float32(value))

    scales = np.linspace(1e-4, 2e-3, np.prod(channels), dtype=np.float32).reshape(channels)
    x = graph.map("add", sums, graph.constant(random_bytes(np.int8, *channels).astype(np.int32)))
    x = graph.map("add", graph.apply(p.Cast(FLOAT32), x), number(0.25))
    x = graph.map("round", graph.map("mul", graph.map("mul", x, graph.constant(scales)), number(2)))
    x = graph.map("add", graph.map("max", x, number(-50)), number(100))
    return graph.apply(p.Cast(UINT8), graph.map("min", graph.map("max", x, number(0)), number(255)))


class Case:
    """A kernel under construction, whose sizes may be `n`."""

    def __init__(self, seed, target):
        self.pick = random.Random(f"{seed} {target.cpu} {len(target.features)}").choice
        self.graph, self.shapes = Graph(1), []
        (self.n,) = self.graph.symbols

    def argument(self, dtype, *shape):
        self.shapes.append((dtype, shape))
        return self.graph.argument(shape, dtype)

    def weight(self, *shape):
        if self.n in shape or self.pick([0, 0, 0, 1]):
            return self.argument(np.int8, *shape)
        return self.graph.constant(np.array(random_bytes(np.int8, *shape), order=self.pick("CF")))

    def check(self, result, target, counts):
        calls = [
            (n, *(random_bytes(t, *(n if x == self.n else x for x in s)) for t, s in self.shapes))
            for n in counts
        ]
        kernel = self.graph.kernel(result)
        check_fenced(kernel, *calls, target=target, threads=self.pick([1, 2]))
        return kernel


@pytest.mark.parametrize("seed", SEEDS)
def test_random_matmul(target, seed):
    case = Case(seed, target)
    pick, graph, n = case.pick, case.graph, case.n
    rows, terms = pick([1, 1, 3, 7, 20, n, n]), pick([1, 2, 3, 5, 16, 30, 64, 131, n])
    columns, batch = pick([1, 3, 4, 9, 16, 40, 100, 256, n]), pick([(), (), (2,), (n,)])
    if pick([0, 0, 1]):
        x = graph.apply(p.Permute((1, 0)), case.argument(np.uint8, terms, rows))
    else:
        x = case.argument(np.uint8, *batch, rows, terms)
    result = graph.apply(p.Matmul(), x, case.weight(*pick([(), (), batch]), terms, columns))
    if columns != n and pick([0, 1]):
        result = requantized(graph, result, (columns,))
    case.check(result, target, (0, 1, 2, 7, 19, 36))


@pytest.mark.parametrize("seed", SEEDS)
def test_random_convolution(target, seed):
    case = Case(seed, target)
    pick, graph = case.pick, case.graph
    rank, groups = pick([1, 2, 2, 3]), pick([1, 1, 1, 2, 5, 19])
    inputs = pick([1, 1, 2, 3, 4, 6, 16] if groups > 1 else [1, 3, 4, 7, 16, 34])
    outputs = groups * pick([1, 1, 2, 4, 9] if groups > 1 else [1, 4, 8, 21, 64])
    options = [1, 1, 2], [1, 1, 2], [0, 0, 1, 2], [0, 0, 1], [1, 2, 3, 3]
    stride, dilation, low, high, window = (tuple(pick(x) for _ in range(rank)) for x in options)
    extents = [pick([5, 6, 9, case.n]) for _ in range(rank)]
    x = case.argument(np.uint8, pick([1, 1, 2]), groups * inputs, *extents)
    if pick([0, 1]):
        fill = case.argument(np.uint8) if pick([0, 1]) else graph.constant(np.uint8(131))
        x = graph.apply(p.Pad((0, 0, *low), (0, 0, *high)), x, fill)
        low, high = pick([(0,) * rank, (0,) * rank, low]), (0,) * rank
    op = p.Convolution(stride, dilation, low, high, groups)
    result = graph.apply(op, x, case.weight(outputs, inputs, *window))
    if pick([0, 1]):
        result = requantized(graph, result, (outputs, *[1] * rank))
    case.check(result, target, (5, 6, 13))


def uses_winograd(kernel, target):
    steps = Program(kernel, target).schedule.steps
    return any(step.tile and step.tile.dot.right == "i16" for step in steps)


@pytest.mark.parametrize("seed", SEEDS[::3])
def test_random_winograd(target, seed, monkeypatch):
    monkeypatch.setattr(winograd_int8, "_pays", lambda *_: True)
    case = Case(seed, target)
    pick, graph = case.pick, case.graph
    monkeypatch.setattr(winograd_int8, "_BAND_BYTES", pick([0, 1 << 20]))
    inputs, outputs, padding = pick([2, 6, 32]), pick([4, 19, 48]), pick([0, 1])
    x = case.argument(np.uint8, pick([1, 2]), inputs, pick([4, 9, case.n]), pick([3, 8]))
    if pick([0, 1]):
        x = graph.apply(p.Pad((0, 0, 1, 1), (0, 0, 1, 1)), x, graph.constant(np.uint8(200)))
    weight = graph.constant(random_bytes(np.int8, outputs, inputs, 3, 3))
    result = graph.apply(convolution(2, padding=padding), x, weight)
    assert uses_winograd(case.check(result, target, (3, 4, 11)), target)


@pytest.mark.parametrize(("inputs", "fits"), [(114, True), (116, False)])
def test_winograd_is_exact_to_the_limit_of_its_sums(target, monkeypatch, inputs, fits):
    monkeypatch.setattr(winograd_int8, "_pays", lambda *_: True)
    signs = np.random.default_rng(0).integers(0, 2, (40, 1, 6, 6))
    signs[0], signs[1] = 1, 0
    x = np.repeat(signs * 255, inputs, 1).astype(np.uint8)
    weight = np.repeat(signs[:16, :, :3, :3] * 255 - 128, inputs, 1).astype(np.int8)
    kernel, arguments = single(convolution(2, padding=0), x, weight, constants=(1,))
    assert uses_winograd(kernel, target) == fits
    check_fenced(kernel, arguments, target=target)


@pytest.mark.parametrize(
    ("cpu", "side", "channels", "pays"),
    [
        ("x86-64-v4+vnni", 56, 64, True),
        ("x86-64-v4+vnni", 14, 256, False),
        ("x86-64-v3", 14, 256, True),
        ("x86-64-v3", 56, 8, False),
        ("neoverse-n1", 56, 64, False),
    ],
)
def test_winograd_is_used_where_it_pays_and_keeps_only_bytes(cpu, side, channels, pays):
    x = random_bytes(np.uint8, 1, channels, side, side)
    weight = random_bytes(np.int8, channels, channels, 3, 3)
    kernel, _ = single(convolution(2), x, weight, constants=(1,))
    assert uses_winograd(kernel, named_target(cpu)) == pays
    held = sum(x.nbytes for x in Program(kernel, named_target(cpu)).constants)
    assert held <= weight.nbytes + 4 * channels


def test_extremes_do_not_saturate(target):
    x, weight = np.full((7, 1024), 255, np.uint8), np.full((1024, 32), 127, np.int8)
    weight[:, ::2], x[0] = -128, 0
    check_fenced(*single(p.Matmul(), x, weight, constants=(1,)), target=target)


def capped_product(rows, weight, cap):
    graph = Graph(1)
    x = graph.argument((rows or graph.symbols[0], len(weight)), np.uint8)
    x = graph.map("min", x, graph.constant(np.uint8(cap)))
    return graph.kernel(graph.apply(p.Matmul(), x, graph.constant(weight)))


@pytest.mark.parametrize("cap", [128, 129])
@pytest.mark.parametrize(("terms", "is_streamed"), [(131, False), (192, True)])
def test_capped_bytes_do_not_saturate(target, monkeypatch, cap, terms, is_streamed):
    if is_streamed:
        monkeypatch.setattr(products, "_MOST_PACKED_BYTES", 0)
    weight = random_bytes(np.int8, 130, terms).copy()
    weight[::3], weight[1::3] = -128, 127
    calls = [(n, random_bytes(np.uint8, n, terms)) for n in (0, 1, 3, 20)]
    for _, x in calls:
        x[::2] = 255
    check_fenced(capped_product(None, weight.T, cap), *calls, target=target)


@pytest.mark.parametrize("cpu", ["x86-64-v3", "x86-64-v4"])
@pytest.mark.parametrize("cap", [128, 129])
def test_only_capped_bytes_are_multiplied_in_16_bits(cpu, cap):
    made = Program(capped_product(48, random_bytes(np.int8, 64, 96), cap), named_target(cpu))
    machine = target_machine(named_target(cpu))
    assembly = machine.emit_assembly(prepared_module(made.text(), machine))
    assert ("vpmaddubsw" in assembly) == (cap == 128)
    anywhere = portable(made.text(), named_target(cpu))
    assert "llvm.x86" not in str(prepared_module(anywhere, machine))


def test_large_models_read_their_weights_in_place(target, monkeypatch):
    monkeypatch.setattr(products, "_MOST_PACKED_BYTES", 0)
    graph, weight = Graph(1), random_bytes(np.int8, 150, 1216)
    x = graph.argument((graph.symbols[0], 1216), np.uint8)
    kernel = graph.kernel(graph.apply(p.Matmul(), x, graph.constant(weight.T)))
    assert weight.ctypes.data in {x.ctypes.data for x in Program(kernel, target).constants}
    calls = [(n, random_bytes(np.uint8, n, 1216)) for n in (0, 1, 2, 5, 7, 30)]
    check_fenced(kernel, *calls, target=target, threads=2)


@pytest.mark.parametrize(
    ("cpu", "instruction"),
    [
        ("x86-64", r"pmaddwd\s+%xmm"),
        ("x86-64-v3", r"vpmaddwd\s.*%ymm"),
        ("x86-64-v3+vnni", r"\{vex\}\s+vpdpbusd\s.*%ymm"),
        ("x86-64-v4", r"vpmaddwd\s.*%zmm"),
        ("x86-64-v4+vnni", r"vpdpbusd\s.*%zmm"),
        ("cortex-a53", r"smlal2?\s+v\d+\.4s"),
        ("neoverse-n1", r"sdot\s+v\d+\.4s"),
    ],
)
def test_each_target_uses_its_instruction_on_one_copy_of_bytes(cpu, instruction):
    x, weight = random_bytes(np.uint8, 48, 64), random_bytes(np.int8, 64, 96)
    made = Program(single(p.Matmul(), x, weight, constants=(1,))[0], named_target(cpu))
    machine = target_machine(named_target(cpu))
    assembly = machine.emit_assembly(prepared_module(made.text(), machine))
    assert len(re.findall(instruction, assembly)) >= 8
    assert sum(x.nbytes for x in made.constants) <= weight.nbytes + 4 * 96


@pytest.mark.parametrize("cpu", NAMED_TARGETS | INT8_TARGETS)
@pytest.mark.parametrize("groups", [1, 16])
def test_a_layer_writes_straight_into_the_padded_input_of_the_next(cpu, groups, monkeypatch):
    monkeypatch.setattr(winograd_int8, "_pays", lambda *_: False)
    graph = Graph()
    x = graph.argument((1, 16, 12, 12), np.uint8)
    for _ in range(2):
        x = graph.apply(p.Pad((0, 0, 1, 1), (0, 0, 1, 1)), x, graph.constant(np.uint8(9)))
        weight = graph.constant(random_bytes(np.int8, 16, 16 // groups, 3, 3))
        x = graph.apply(convolution(2, padding=0, groups=groups), x, weight)
        x = requantized(graph, x, (16, 1, 1))
    steps = Program(graph.kernel(x), named_target(cpu)).schedule.steps
    passes = [step.kind for step in steps if step.body.size >= 16 * 12 * 12]
    assert passes[:3] == ["map", *["contract" if groups == 1 else "reduce"] * 2]


@pytest.mark.parametrize(("channels", "dtype"), [(2, bool), (3, np.uint8), (4, np.float32)])
def test_an_image_becomes_channels_last_in_whole_vectors(target, channels, dtype):
    graph = Graph(1, typical=(100,))
    images = [graph.argument((channels, n), np.uint8) for n in (graph.symbols[0], 37)]
    turned = (graph.apply(p.Permute((1, 0)), x) for x in images)
    kernel = graph.kernel(*(graph.apply(p.Cast(np.dtype(dtype)), x) for x in turned))
    assert f"store <{channels * target.vector_bytes // 4} x " in Program(kernel, target).text()
    fixed = random_bytes(np.uint8, channels, 37) // 64
    calls = [(n, random_bytes(np.uint8, channels, n) // 64, fixed) for n in (0, 1, 16, 41)]
    check_fenced(kernel, *calls, target=target)


@pytest.mark.parametrize("width", [64, 40])
def test_rows_of_a_large_table_are_fetched_ahead_within_the_indices(target, width):
    graph = Graph(symbols=1)
    (n,) = graph.symbols
    table = random_bytes(UINT8, 30000, width)
    indices, owners = (graph.argument((n,), np.dtype("int64")) for _ in range(2))
    rows = graph.apply(p.Gather(), graph.constant(table), indices)
    empty = graph.constant(np.zeros((3, width), FLOAT32))
    bags = graph.apply(p.Scatter("sum"), empty, graph.apply(p.Cast(FLOAT32), rows), owners)
    looked_up = graph.apply(p.Gather(), graph.constant(table), owners)
    calls = [(n, 29999 - np.arange(n) * 7, np.arange(n) % 3) for n in (0, 1, 70)]
    check_fenced(graph.kernel(bags, looked_up), *calls, target=target)


def test_the_range_of_a_long_tensor_of_any_length(target):
    graph = Graph(1, typical=(5000,))
    x = graph.argument(graph.symbols)
    kernel = graph.kernel(*(graph.apply(p.Reduce(kind, (0,)), x) for kind in ("min", "max")))
    assert f"<{target.vector_bytes} x float>" in Program(kernel, target).text()
    calls = [(n, random_bytes(np.int8, n).astype(np.float32)) for n in (1, 15, 64, 65, 200)]
    calls[-1][1][-1] = np.nan
    check_fenced(kernel, *calls, target=target)
