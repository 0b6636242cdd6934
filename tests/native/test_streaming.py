import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.native.graphs import Graph, check
from tests.native.test_products import convolution, normal
from verglas.lowering.llvm import products, slabs
from verglas.lowering.llvm.program import Program
from verglas.lowering.llvm.target import NAMED_TARGETS
from verglas.operators import primitives as p
from verglas.runtime.native.jit import host_target

ROWS = (0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 13, 200)


@pytest.fixture
def large(monkeypatch):
    monkeypatch.setattr(products, "_MOST_PACKED_BYTES", 0)


def layer(weight, rows=None):
    graph = Graph(1 if rows is None else 0)
    x = graph.argument((rows or graph.symbols[0], len(weight)), weight.dtype)
    return graph.kernel(graph.apply(p.Matmul(), x, graph.constant(weight)))


def addresses(kernel):
    return {array.ctypes.data for array in Program(kernel, host_target()).constants}


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(
    ("terms", "columns", "dtype", "threads", "target"),
    [
        (256, 192, np.float32, 1, None),
        (131, 149, np.float32, 2, None),
        (259, 1100, np.float32, 3, None),
        (133, 130, np.float64, 1, None),
        (515, 135, np.float32, 1, "x86-64"),
    ],
)
def test_weights_in_place_serve_any_rows(large, order, terms, columns, dtype, threads, target):
    if target and host_target().is_arm:
        target = "neoverse-n1"
    weight = np.asarray(normal(terms, columns, dtype=dtype), order=order)
    kernel = layer(weight)
    assert weight.ctypes.data in addresses(kernel)
    calls = [(rows, normal(rows, terms, dtype=dtype)) for rows in ROWS]
    check(kernel, *calls, threads=threads, target=NAMED_TARGETS.get(target))


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("rows", [1, 3, 6, 7, 200])
def test_weights_in_place_with_static_rows(large, order, rows):
    weight = np.asarray(normal(140, 192), order=order)
    kernel, x = layer(weight, rows), normal(rows, 140)
    assert addresses(kernel) == {weight.ctypes.data}
    check(kernel, (np.full_like(x, np.nan),), (x,))


@pytest.mark.parametrize("is_channels_last", [False, True])
@pytest.mark.parametrize(
    ("window", "options"),
    [((3, 3), {}), ((3, 2), {"stride": 2, "dilation": 2}), ((1, 1), {"padding": 0}), ((4,), {})],
)
def test_filters_in_place_serve_any_size(large, is_channels_last, window, options):
    weight, graph = normal(160, 130, *window), Graph(1)
    if is_channels_last:
        weight = np.moveaxis(np.moveaxis(weight, 1, -1).copy(), -1, 1)
    shape = (2, 130, *(3,) * (len(window) - 1))
    x = graph.argument((*shape, graph.symbols[0] + 3), weight.dtype)
    layer = convolution(len(window), **options)
    kernel = graph.kernel(graph.apply(layer, x, graph.constant(weight)))
    assert weight.ctypes.data in addresses(kernel)
    check(kernel, *((size, normal(*shape, size + 3)) for size in (0, 1, 9)))


@pytest.mark.parametrize("columns", [20, 144, 1000])
def test_all_row_counts_share_one_packed_copy(columns):
    weight = normal(50, columns)
    programs = [Program(layer(weight, rows), host_target()) for rows in (None, 1, 2, 7, 100)]
    assert len({x.ctypes.data for program in programs for x in program.constants}) == 1
    check(layer(weight), *((rows, normal(rows, 50)) for rows in ROWS))


def test_small_packed_weights_share_memory_that_goes_with_the_last():
    def arrays():
        sources = normal(3, 5), normal(70), normal(1 << 20)
        return [(slabs.gathered(source), source) for source in sources]

    with ThreadPoolExecutor(1) as fresh:
        pairs = fresh.submit(arrays).result()
    for copy, source in pairs:
        np.testing.assert_array_equal(copy, source)
    (first, _), (second, _), (large, source) = pairs
    assert large is source
    assert second.ctypes.data - first.ctypes.data == 64
    slab = weakref.ref(first.base)
    del pairs, first, second
    assert slab() is None
