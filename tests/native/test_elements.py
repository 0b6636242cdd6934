import numpy as np
import pytest

from tests.native.graphs import Graph, check, single
from tests.native.hosting import compile_kernel
from tests.native.reference import interpret
from verglas.errors import UnsupportedError
from verglas.lowering.llvm.transcendental import VECTOR_FUNCTIONS
from verglas.operators import dtypes
from verglas.operators import primitives as p
from verglas.operators.primitives.pointwise import FUNCTIONS

HALVES = [dtypes.FLOAT16, dtypes.bfloat16()]
REAL = [dtype for dtype in dtypes.CODES if not dtypes.is_complex(dtype)]
SPECIAL = [0.0, -0.0, np.inf, -np.inf, np.nan, 1, -1, 0.5, -2.5, 3.5, 7, 1e-40, -1e-7, 100, 65519.9]


def samples(dtype):
    if dtypes.is_floating(dtype):
        return np.array(SPECIAL).astype(dtype)
    extremes = [*dtypes.extremes(dtype), 0, 1, -1, 2, -3, 7, 8, 31, 64, 100]
    return np.array([int(n) % 2**64 for n in extremes], np.uint64).astype(dtype)


def assert_close(got, want, ulps):
    assert got.dtype == want.dtype
    if not dtypes.is_floating(want.dtype):
        return np.testing.assert_array_equal(got, want)
    with np.errstate(all="ignore"):
        slack = ulps * np.abs(np.spacing(want).astype(np.float64))
        got, want = got.astype(np.float64), want.astype(np.float64)
        close = (got == want) | (np.abs(got - want) <= slack) | (np.isnan(got) & np.isnan(want))
    assert close.all(), (got[~close][:5], want[~close][:5])
    return None


@pytest.mark.parametrize("dtype", REAL, ids=str)
def test_every_function_on_special_values(dtype):
    graph, values = Graph(), samples(dtype)
    count = len(values)
    a, b, divisor = (graph.argument((count * count,), dtype) for _ in range(3))
    names = [n for n, f in FUNCTIONS.items() if "bifc"[dtypes.category(dtype)] in f.categories]
    results = [
        graph.map(name, *(a, divisor if name in ("quot", "rem") else b, a)[: FUNCTIONS[name].arity])
        for name in names
    ]
    kernel, second = graph.kernel(*results), np.tile(values, count)
    arguments = np.repeat(values, count), second, np.where(second == 0, values[3], second)
    got, want = compile_kernel(kernel, 1)(*arguments), interpret(kernel, arguments)
    for name, x, y in zip(names, got, want, strict=True):
        print(name)
        assert_close(x, y, ulps=1 if dtype in HALVES else 4)
        if name not in ("max", "min"):
            np.testing.assert_array_equal(np.signbit(x[y == 0]), np.signbit(y[y == 0]))


@pytest.mark.parametrize("name", VECTOR_FUNCTIONS)
def test_vector_functions_are_accurate_over_all_floats(name):
    everywhere = np.arange(0, 2**32, 4099).astype(np.uint32).view(np.float32)
    x = np.concatenate([everywhere, np.linspace(-105, 90, 300_000, dtype=np.float32)])
    kernel, _ = single(p.Elementwise(name), x)
    with np.errstate(all="ignore"):
        want = FUNCTIONS[name].evaluate(x.astype(np.float64)).astype(np.float32)
    assert_close(compile_kernel(kernel, 1)(x)[0], want, ulps=3)


@pytest.mark.parametrize("source", REAL, ids=str)
def test_casts(source):
    graph, values = Graph(), samples(source)
    whole = graph.argument(values.shape, source)
    fitting = graph.argument(values.shape, source)
    results = [
        graph.apply(p.Cast(dtype), fitting if dtypes.category(dtype) == 1 else whole)
        for dtype in REAL
    ]
    in_range = np.where((values >= 0) & (values < 128), values, values[5])
    check(
        graph.kernel(*results),
        (values, in_range if dtypes.is_floating(source) else values),
        tolerance=0,
    )


@pytest.mark.parametrize("half", HALVES, ids=str)
@pytest.mark.parametrize("wide", [dtypes.FLOAT32, dtypes.FLOAT64], ids=str)
def test_halves_convert_exactly(half, wide):
    every = np.arange(2**16).astype(np.uint16).view(half)
    with np.errstate(all="ignore"):
        widened = every.astype(wide)
        ties = widened[1:] / 2 + widened[:-1] / 2
        near = np.concatenate([widened, ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf)])
        for x, dtype in ((every, wide), (near, half)):
            kernel, _ = single(p.Cast(dtype), x)
            assert_close(compile_kernel(kernel, 1)(x)[0], x.astype(dtype), ulps=0)


@pytest.mark.parametrize("dtype", [*HALVES, dtypes.FLOAT32, dtypes.FLOAT64], ids=str)
@pytest.mark.parametrize("kind", ["sum", "prod", "max", "min"])
def test_nan_and_infinity_pass_through_reductions(dtype, kind):
    x = np.ones((19, 21), dtype)
    x[2, 20], x[5, 3], x[18, 9] = np.nan, np.inf, -np.inf
    graph = Graph()
    value = graph.argument(x.shape, dtype)
    results = [
        *(graph.apply(p.Reduce(kind, (axis,)), value) for axis in (0, 1)),
        *(graph.apply(p.Scan(kind, axis), value) for axis in (0, 1)),
        graph.apply(p.WindowReduce((2,), (1,), (1,), (1,), kind, (3,)), value),
    ]
    check(graph.kernel(*results), (x,), tolerance=0)


@pytest.mark.parametrize("dtype", REAL, ids=str)
@pytest.mark.parametrize("length", [101, 700])
def test_argsort_is_stable_with_nan_last(dtype, length):
    x = np.random.default_rng(0).choice(samples(dtype), (3, length))
    kernel, _ = single(p.Argsort(1), x)
    keys = x.astype(np.float64) if dtype in HALVES else x
    np.testing.assert_array_equal(compile_kernel(kernel, 1)(x)[0], np.argsort(keys, 1, stable=True))


@pytest.mark.parametrize(("start", "step"), [(0, 1), (599, -1), (5, 1), (0, 2)])
def test_part_of_a_sorted_order(start, step):
    x = np.random.default_rng(0).choice(samples(dtypes.FLOAT32), (2, 600))
    graph = Graph(symbols=1)
    order = graph.apply(p.Argsort(1), graph.argument(x.shape))
    part = graph.apply(p.Slice((0, start), (2, graph.symbols[0]), (1, step)), order)
    check(graph.kernel(part), *((count, x) for count in (1, 7, 128, 129, 300)))


@pytest.mark.parametrize("dtype", [dtypes.FLOAT32, dtypes.FLOAT64], ids=str)
@pytest.mark.parametrize("function", ["add", "sub"])
def test_elementwise_products_round_before_they_are_added(dtype, function):
    x = np.random.default_rng(0).uniform(0.5, 1.5, 1000).astype(dtype)
    graph = Graph()
    a, b, c = (graph.argument(x.shape, dtype) for _ in range(3))
    products = [(a, a, b, c), (graph.map("exp", a), a, graph.map("exp", b), c)]
    results = [
        graph.map(function, graph.map("mul", *four[:2]), graph.map("mul", *four[2:]))
        for four in products
    ]
    run = compile_kernel(graph.kernel(*results), 1)
    assert not np.any(run(x, x, x if function == "sub" else -x))


@pytest.mark.parametrize(
    ("wide", "narrow"), [("int64", "int32"), ("float32", "uint8"), ("float32", "float16")]
)
@pytest.mark.parametrize("width", [3, 5, 17, 257])
def test_a_narrowed_last_element_stays_in_its_row(wide, narrow, width):
    graph = Graph()
    table, rows = graph.argument((3, width), narrow), graph.argument((1,), "int64")
    update = graph.apply(p.Cast(np.dtype(narrow)), graph.argument((1, width), wide))
    kernel = graph.kernel(graph.apply(p.Scatter("set"), table, update, rows))
    arguments = np.full((3, width), 7, narrow), np.array([1]), np.full((1, width), 2, wide)
    check(kernel, arguments, tolerance=0)


def test_a_complex_function_without_an_expansion_is_refused():
    kernel, _ = single(p.Elementwise("asin"), np.ones(3, np.complex64))
    with pytest.raises(UnsupportedError, match="asin"):
        compile_kernel(kernel, 1)
