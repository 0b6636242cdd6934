"""What `mlir-opt` prints after its linalg passes runs, or is an `UnsupportedError`."""

import numpy as np
import pytest
import torch

import verglas
from tests.export import test_operators as operators
from tests.export.upstream import needs_runner, optimized
from tests.support import assert_same, load, plain

X = np.float32([0.5, 2.5, -1.25])
IN_TORCH = "abs ceil erf exp floor log reciprocal rsqrt sqrt square tanh add sub mul div"
NAMED = {
    **{name: getattr(torch, name) for name in IN_TORCH.split()},
    "negf": torch.neg,
    "round": lambda x: torch.tensor([1.0, 3.0, -1.0]),  # halves go away from zero
    "powf": torch.pow,
    "max": torch.maximum,
    "min": torch.minimum,
}
BINARY = ("add", "sub", "mul", "div", "powf", "max", "min")


def function(path, body, *types, result=None):
    arguments = ", ".join(f"%x{i}: {type_}" for i, type_ in enumerate(types))
    result = result or types[0]
    path.write_text(f"func.func @f({arguments}) -> {result} {{\n{body}\nreturn %y : {result}\n}}")
    verglas.Module.save(verglas.load(path), path)
    return verglas.load(path).f


def named(path, name, count, type_="tensor<3xf32>"):
    ins = f"{', '.join(f'%x{i}' for i in range(count))} : {', '.join([type_] * count)}"
    body = f"%y = linalg.{name} ins({ins}) outs(%x0 : {type_}) -> {type_}"
    return function(path, body, *[type_] * count)


@pytest.mark.parametrize("name", NAMED)
def test_named_elementwise_ops(name, path):
    given = [X, np.float32([3, -0.5, 2])][: 1 + (name in BINARY)]
    want = NAMED[name](*map(torch.from_numpy, given))
    np.testing.assert_allclose(named(path, name, len(given))(*given), want, rtol=1e-6)


@pytest.mark.parametrize(("name", "want"), [("div", [-3, 3]), ("div_unsigned", [124, 3])])
def test_integer_division(name, want, path):
    assert named(path, name, 2, "tensor<2xi8>")(np.int8([-7, 7]), np.int8([2, 2])).tolist() == want


def test_wrong_operands_are_refused(path):
    with pytest.raises(verglas.FormatError, match="takes 2 `ins`"):
        named(path, "div", 1)
    with pytest.raises(verglas.FormatError, match="does not take i32"):
        named(path, "tanh", 1, "tensor<3xi32>")


def test_rank_0_expands_to_one_element_only(path):
    def expand(rows):
        type_ = f"tensor<{rows}x1xf32>"
        body = f"%y = tensor.expand_shape %x0 [] output_shape [{rows}, 1] : tensor<f32> into "
        return function(path, body + type_, "tensor<f32>", result=type_)

    assert expand(1)(np.array(2.5, np.float32)).tolist() == [[2.5]]
    with pytest.raises(verglas.FormatError, match="only to sizes of 1"):
        expand(2)


def test_other_upstream_ops_are_unsupported(path):
    with pytest.raises(verglas.UnsupportedError, match=r"linalg\.winograd_filter_transform"):
        named(path, "winograd_filter_transform", 1)


@pytest.mark.parametrize("axis", [0, 1])
def test_softmax(axis, path):
    x = np.stack([X, 400 * X])
    got = named(path, f"softmax dimension({axis})", 1, "tensor<2x?xf32>")(x)
    assert_same(got, torch.from_numpy(x).softmax(axis).numpy())


PAIR = "ins(%x0, %x0 : tensor<3xf32>, tensor<3xf32>) outs(%x0 : tensor<3xf32>)"
PRODUCT = "{ %c = arith.mulf %a, %b : f32  linalg.yield %c : f32 }"


@pytest.mark.parametrize(
    "text",
    [
        f"{{ arith.mulf }} {PAIR}",
        f"{{ arith.mulf {{fastmath = #arith.fastmath<none>}} }} {PAIR}",
        f"{PAIR} (%a: f32, %b: f32) {PRODUCT}",
        f"{PAIR} (%a: f32, %b: f32, %init: f32) {PRODUCT}",
    ],
)
def test_map(text, path):
    assert_same(function(path, f"%y = linalg.map {text}", "tensor<3xf32>")(X), X * X)


def test_a_wrong_map_or_softmax_is_refused(path):
    with pytest.raises(verglas.FormatError, match="each input's element"):
        function(
            path, f"%y = linalg.map {PAIR} (%a: f32) {{ linalg.yield %a : f32 }}", "tensor<3xf32>"
        )
    with pytest.raises(verglas.FormatError, match="no such dimension"):
        named(path, "softmax dimension(1)", 1)


@needs_runner
@pytest.mark.parametrize("kind", operators.BATCHED)
def test_exports_after_upstream_passes(kind, path):
    ((_, given),) = operators.batches(kind, 3)
    model = load(kind())
    verglas.export(model, path, {"forward": plain(given)})
    want, text = verglas.load(path).forward(*plain(given)), path.read_bytes()
    for passes in (
        "canonicalize cse linalg-specialize-generic-ops",
        "linalg-generalize-named-ops linalg-fuse-elementwise-ops canonicalize",
        "linalg-fold-unit-extent-dims linalg-inline-scalar-operands canonicalize",
    ):
        path.write_bytes(optimized(text, *(f"--{name}" for name in passes.split())))
        assert_same(verglas.load(path).forward(*plain(given)), want)


def test_large_weights_are_written_as_xdsl_would(tmp_path):
    layer, x = torch.nn.Linear(300, 301), np.ones((2, 300), np.float32)
    verglas.export(load(layer), path := tmp_path / "large.mlir", {"forward": (x,)})
    weight = layer.weight.detach().numpy()
    forms = (f'dense<"0x{w.tobytes().hex().upper()}"> : tensor<' for w in (weight, weight.T))
    assert any(form in path.read_text() for form in forms)
    assert_same(verglas.load(path)(x), layer(torch.from_numpy(x)).detach().numpy())
