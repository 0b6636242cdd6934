import numpy as np
import pytest

from tests.native import fenced
from tests.native.fenced import check_fenced
from tests.native.graphs import Graph, check, single
from tests.native.hosting import compile_kernel
from tests.native.test_products import convolution, normal
from verglas.lowering.llvm import winograd, winograd_repair
from verglas.lowering.llvm.program import Program
from verglas.runtime.native.jit import host_target

# Many tiles and few, which overhang the image.
SHAPES = [((2, 32, 22, 27), 40), ((1, 256, 7, 7), 256)]
TARGETS = fenced.runnable_targets()


def uses_winograd(kernel, target=None):
    steps = Program(kernel, target or host_target()).schedule.steps
    return any(step.kind == "repair" for step in steps)


def compiled(image, weight, padding=1):
    kernel, _ = single(convolution(2, padding=padding), normal(*image), weight, constants=(1,))
    assert uses_winograd(kernel)
    return compile_kernel(kernel, 2)


def assert_bounded_by_windows(got, x, weight, padding=1):
    """Within a share of each output's own window, its channels weighed by their filters."""
    x, weight = x.astype(np.float64), weight.astype(np.float64)
    direct = convolution(2, padding=padding).evaluator(x, weight)
    scales = np.broadcast_to(abs(weight).mean((2, 3), keepdims=True), weight.shape)
    with np.errstate(all="ignore"):
        want, bound = direct(x, weight), direct(abs(x), scales) * 1e-4
        finite = np.isfinite(want)
        np.testing.assert_array_equal(got[~finite], want[~finite])
        assert (abs(got - want) <= bound)[finite].all()


@pytest.mark.parametrize(
    ("image", "outputs", "padding"),
    [((1, 64, 28, 28), 64, 1), ((2, 40, 13, 18), 50, 0), ((1, 256, 7, 7), 256, 1)],
)
def test_winograd_is_accurate_and_keeps_nan_in_place(image, outputs, padding):
    x, weight = normal(*image), normal(outputs, image[1], 3, 3)
    kernel, _ = single(convolution(2, padding=padding), x, weight, constants=(1,))
    assert uses_winograd(kernel)
    spoiled = x.copy()
    spoiled[0, 3, 2, 2], spoiled[0, 5, 6, 6] = np.nan, np.inf
    check(kernel, (x,), (spoiled,), (x,), tolerance=3e-6, threads=2)


@pytest.mark.parametrize("image", [(5, 16, 12, 12), (2, 16, 51, 30), (1, 16, 41, 4)])
def test_winograd_in_bands(image, monkeypatch):
    monkeypatch.setattr(winograd, "_BAND_ELEMENTS", 0)
    x, weight = normal(*image), normal(24, 16, 3, 3)
    kernel, _ = single(convolution(2), x, weight, constants=(1,))
    assert uses_winograd(kernel)
    check(kernel, (x,), tolerance=3e-6)


@pytest.mark.parametrize("name", TARGETS)
@pytest.mark.parametrize(
    ("image", "outputs"),
    [((1, 70, 8, 8), 147), ((1, 131, 17, 20), 65), ((1, 133, 67, 70), 35)],
    ids=["short runs", "longer runs", "blocks of rows"],
)
def test_ragged_runs_rows_and_panels_are_added_once(image, outputs, name):
    target = fenced.available(TARGETS[name])
    x, weight = normal(*image), normal(outputs, image[1], 3, 3)
    kernel, _ = single(convolution(2), x, weight, constants=(1,))
    assert uses_winograd(kernel, target)
    spoiled = x.copy()
    spoiled[0, -1, -1, -1] = np.inf
    check_fenced(kernel, (x,), (spoiled,), tolerance=3e-6, threads=2, target=target)


def test_the_run_of_channels_follows_rows_that_vary():
    graph = Graph(symbols=1)
    (n,) = graph.symbols
    x, weight = graph.argument((n, 138, 4, 4)), graph.constant(normal(70, 138, 3, 3))
    kernel = graph.kernel(graph.apply(convolution(2), x, weight))
    assert uses_winograd(kernel)
    calls = [(n, normal(n, 138, 4, 4)) for n in (*range(18), 33, 300)]
    check(kernel, *calls, tolerance=3e-6, threads=2)


def test_winograd_with_symbolic_sizes():
    graph = Graph(symbols=2)
    n, m = graph.symbols
    x, weight = graph.argument((1, 32, n + 9, m * 4)), graph.constant(normal(48, 32, 3, 3))
    kernel = graph.kernel(graph.apply(convolution(2), x, weight))
    assert uses_winograd(kernel)
    check(kernel, *((n, m, normal(1, 32, n + 9, m * 4)) for n, m in [(2, 1), (3, 5), (24, 2)]))


@pytest.mark.parametrize(("image", "outputs"), SHAPES)
@pytest.mark.parametrize("channels", [slice(None), 3], ids=["every channel", "one channel"])
def test_an_outlier_stays_in_its_windows(image, outputs, channels):
    weight = normal(outputs, image[1], 3, 3) / 64
    run, rng = compiled(image, weight), np.random.default_rng(0)
    for value in (*(3.0**n for n in range(2, 14)), -1e9, 1e20, 9e36, np.inf, -np.inf, np.nan):
        x = normal(*image)
        x[-1, channels, rng.integers(image[2]), rng.integers(image[3])] = value
        assert_bounded_by_windows(run(x)[0], x, weight)


@pytest.mark.parametrize(("image", "outputs"), SHAPES)
@pytest.mark.parametrize("padding", [1, 2])
def test_windows_of_zeros_give_zero(image, outputs, padding):
    weight, x = normal(outputs, image[1], 3, 3), normal(*image)
    x[..., 1:4, 2:15] = x[..., -2:, -2:] = 0
    (got,) = compiled(image, weight, padding)(x)
    assert not got[..., 1 + padding, 2 + padding].any()
    assert_bounded_by_windows(got, x, weight, padding)


@pytest.mark.parametrize(("image", "outputs"), SHAPES)
def test_a_loud_channel_hides_no_outlier_from_filters_that_ignore_it(image, outputs):
    weight, x = normal(outputs, image[1], 3, 3), normal(*image)
    x[:, 0] *= 1e12
    weight[1, 0] = 0
    weight[-1, 0] *= 1e-12
    x[0, 5, 3, 3] = 1e9
    assert_bounded_by_windows(compiled(image, weight)(x)[0], x, weight)


def test_large_inputs_do_not_overflow_in_the_transforms():
    (image, outputs), _ = SHAPES
    weight, x = normal(outputs, image[1], 3, 3) / 1000, np.sign(normal(*image)) * 3e37
    assert_bounded_by_windows(compiled(image, weight)(x)[0], x, weight)


@pytest.mark.parametrize(("image", "outputs"), SHAPES)
def test_ordinary_activations_need_no_repair(image, outputs, monkeypatch):
    weight, x = normal(outputs, image[1], 3, 3), np.maximum(normal(*image), 0)
    (repaired,) = compiled(image, weight)(x)
    monkeypatch.setattr(winograd_repair, "add_repair", lambda *_: None)
    kernel, _ = single(convolution(2), x, weight, constants=(1,))
    np.testing.assert_array_equal(compile_kernel(kernel, 1)(x)[0], repaired)


@pytest.mark.parametrize(
    "change",
    [
        lambda w: w * (np.arange(9) < 5).reshape(3, 3),
        lambda w: w * np.where(np.arange(9) == 4, 1, 1e-9).reshape(3, 3),
        lambda w: w * (abs(w) > 1),
        np.ones_like,
        lambda w: np.where(w == w.max(), np.inf, w),
        lambda w: np.where(w == w.max(), np.nan, w),
    ],
    ids=["masked", "faint taps", "pruned", "counting", "infinite", "nan"],
)
def test_filters_that_margins_do_not_cover_stay_direct(change):
    (image, outputs), _ = SHAPES
    weight = change(normal(outputs, image[1], 3, 3)).astype(np.float32)
    assert not uses_winograd(single(convolution(2), normal(*image), weight, constants=(1,))[0])
