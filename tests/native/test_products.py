import re

import numpy as np
import pytest

from tests.native.graphs import Graph, check, single
from tests.native.hosting import compile_kernel
from verglas.lowering.llvm.program import Program
from verglas.lowering.llvm.target import NAMED_TARGETS
from verglas.operators import dtypes
from verglas.operators import primitives as p
from verglas.runtime.native.jit import host_target, prepared_module, target_machine


def normal(*shape, dtype=np.float32):
    return np.random.default_rng(shape).normal(size=shape).astype(dtype)


def convolution(rank, stride=1, padding=1, groups=1, dilation=1):
    return p.Convolution(*((n,) * rank for n in (stride, dilation, padding, padding)), groups)


@pytest.mark.parametrize("constants", [(), (0,), (1,)])
@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((1, 300), (300, 258)),
        ((3, 129), (129, 7)),
        ((131, 700), (700, 100)),
        ((2, 3, 50, 32), (3, 32, 48)),
        ((5, 9000), (9000, 24)),
        ((4, 0), (0, 5)),
        ((0, 4), (4, 5)),
    ],
)
def test_matmul(left, right, constants):
    check(*single(p.Matmul(), normal(*left), normal(*right), constants=constants), threads=2)


@pytest.mark.parametrize("dtype", [dtypes.FLOAT16, dtypes.bfloat16(), dtypes.FLOAT64], ids=str)
def test_matmul_in_other_precisions(dtype):
    a, b = (normal(*shape).round().astype(dtype) for shape in ((13, 40), (40, 21)))
    check(*single(p.Matmul(), a, b), tolerance=0)
    check(*single(p.Matmul(), a, b, constants=(1,)), tolerance=0)


@pytest.mark.parametrize("dtype", [dtypes.FLOAT16, dtypes.bfloat16()], ids=str)
def test_every_short_float_is_widened_exactly(dtype):
    weights = np.arange(1 << 16, dtype=np.uint16).view(dtype).reshape(1, -1)
    kernel, arguments = single(p.Matmul(), np.ones((2, 1), dtype), weights, constants=(1,))
    check(kernel, arguments, tolerance=0)
    assert [x.nbytes < 1.1 * weights.nbytes for x in Program(kernel, host_target()).constants] == [
        1
    ]


@pytest.mark.parametrize(
    ("op", "image", "weight"),
    [
        (convolution(1, stride=128, padding=0), (1, 1, 640), (258, 1, 256)),
        (convolution(1, stride=2), (4, 64, 2), (64, 64, 3)),
        (convolution(1, dilation=9, padding=9), (1, 16, 5), (32, 16, 3)),
        (convolution(2, stride=2, padding=3), (1, 3, 40, 37), (64, 3, 7, 7)),
        (convolution(2, groups=40), (2, 40, 14, 28), (40, 1, 3, 3)),
        (convolution(2, groups=24, stride=2, padding=2), (1, 24, 16, 16), (48, 1, 5, 5)),
        (convolution(2, groups=4), (1, 16, 9, 9), (40, 4, 3, 3)),
        (convolution(2, padding=0), (1, 96, 7, 7), (160, 96, 1, 1)),
        (convolution(2), (1, 8, 20, 20), (1, 8, 3, 3)),
        (convolution(3), (1, 5, 4, 6, 7), (12, 5, 3, 3, 3)),
        (convolution(1), (1, 0, 5), (4, 0, 3)),
        (convolution(1, padding=2), (1, 3, 0), (4, 3, 3)),
    ],
)
def test_convolution(op, image, weight):
    check(*single(op, normal(*image), normal(*weight), constants=(1,)), threads=2)


@pytest.mark.parametrize("spoiled", [False, True])
def test_zeros_are_skipped_only_beside_finite_weights(spoiled):
    x, weight = normal(1, 100), normal(100, 200)
    weight[np.argmin(x), 7] = np.inf if spoiled else 1
    graph = Graph()
    rectified = graph.map("max", graph.argument(x.shape), graph.constant(np.float32(0)))
    kernel = graph.kernel(graph.apply(p.Matmul(), rectified, graph.constant(weight)))
    assert Program(kernel, host_target()).schedule.steps[-1].tile.skips_zeros != spoiled
    check(kernel, (x,), (-abs(x),), (abs(x),), (np.where(x > 1, np.nan, x),))


def test_taps_on_padding_still_count_when_they_are_not_finite():
    weight = normal(8, 4, 3)
    weight[2, 1, 0] = np.inf
    check(*single(convolution(1), normal(1, 4, 1), weight, constants=(1,)))


def test_long_sums_stay_accurate():
    count = 3_000_000
    tenths = np.full((2, count), 0.1, np.float32)
    for primitive, operands in [
        (p.Reduce("sum", (1,)), [tenths]),
        (p.Reduce("sum", (0,)), [tenths.reshape(count, 2)]),
        (p.Matmul(), [tenths[:1], np.ones((count, 1), np.float32)]),
        (p.Matmul(), [np.ones((4, count), np.float32), np.full((count, 4), 0.1, np.float32)]),
    ]:
        kernel, _ = single(primitive, *operands)
        np.testing.assert_allclose(compile_kernel(kernel, 1)(*operands)[0], count / 10, rtol=1e-4)


@pytest.mark.parametrize(
    ("cpu", "instruction"),
    [
        ("x86-64", r"mulps\s+%xmm"),
        ("x86-64-v3", r"vfmadd\d+ps\s.*%ymm"),
        ("x86-64-v4", r"vfmadd\d+ps\s.*%zmm"),
        ("neoverse-n1", r"fmla\s+v\d+\.4s"),
    ],
)
def test_products_use_the_vectors_of_the_target(cpu, instruction):
    kernel, _ = single(p.Matmul(), normal(48, 64), normal(64, 96), constants=(1,))
    machine = target_machine(NAMED_TARGETS[cpu])
    module = prepared_module(Program(kernel, NAMED_TARGETS[cpu]).text(), machine)
    assert len(re.findall(instruction, machine.emit_assembly(module))) >= 8


@pytest.mark.parametrize("channels", [24, 32])
def test_depthwise_windows_and_transposes_at_every_symbolic_length(channels):
    graph = Graph(1)
    x = graph.argument((2, channels, graph.symbols[0]))
    op = convolution(1, padding=3, groups=channels)
    kernel = graph.kernel(graph.apply(op, x, graph.constant(normal(channels, 1, 7))))
    assert "shufflevector <8 x float>" in Program(kernel, NAMED_TARGETS["x86-64-v3"]).text()
    check(kernel, *((n, normal(2, channels, n)) for n in range(1, 26)), threads=2)


def test_transpose_with_two_symbolic_sizes():
    graph = Graph(2)
    kernel = graph.kernel(graph.apply(p.Permute((1, 0)), graph.argument(graph.symbols)))
    counts = (0, 1, 7, 8, 9, 16, 21)
    check(kernel, *((m, n, normal(m, n)) for m in counts for n in counts), tolerance=0)


@pytest.mark.parametrize("total", [p.Reduce("sum", (1,)), p.Matmul()], ids=["sum", "product"])
def test_a_check_that_becomes_an_epilogue_still_fails(total):
    graph = Graph()
    x = graph.argument((8, 8))
    sums = graph.apply(total, *[x] * (1 + (total == p.Matmul())))
    is_positive = graph.map("lt", graph.constant(np.float32(0)), sums)
    kernel = graph.kernel(graph.apply(p.Check("not positive"), x, is_positive))
    check(kernel, (np.ones((8, 8), np.float32),), (np.zeros((8, 8), np.float32),))
