"""Operators that users register: again, and with less declared than they do."""

import io
from functools import partial

import numpy as np
import pytest

import verglas
from verglas.operators import custom, table

X = np.zeros(2, np.float32)


@pytest.fixture(autouse=True)
def own_registrations(monkeypatch):
    """Other tests must not see them."""
    table.names()  # the built-in ones are declared on first use
    monkeypatch.setattr(table, "_DECLARED", dict(table._DECLARED))
    monkeypatch.setattr(custom, "REGISTERED", [])


def calling(name):
    text = f"""func.func @forward(%x: !script.tensor) -> (!script.tensor, !script.tensor) {{
      %c = script.constant dense<f32[2] = 0.0> : !script.tensor
      %folded = aten.again.{name}(%c) : !script.tensor
      %y = aten.again.{name}(%x) : !script.tensor
      %z = aten.add(%x, %folded) : !script.tensor
      return %y, %z : !script.tensor, !script.tensor
    }}"""
    return verglas.load(io.BytesIO(text.encode()))


@pytest.mark.parametrize("pure", [False, True])
def test_the_same_schema_replaces_the_function(pure):
    name, earlier = f"f{pure:d}", []
    for step in (1, 2):
        verglas.register_operator(f"again::{name}(Tensor x) -> Tensor", partial(np.add, step), pure)
        earlier.append(calling(name))
        if step == 2 or not pure:  # a pure one would be folded
            earlier.append(verglas.compile(calling(name)))
        for model in earlier:
            assert np.array_equal(model(X), np.full((2, 2), step))


@pytest.mark.parametrize("prepare", [verglas.freeze, verglas.compile])
def test_a_function_that_has_been_folded_stays(prepare):
    name, function = f"folded_by_{prepare.__name__}", partial(np.add, 1)
    register = partial(verglas.register_operator, f"again::{name}(Tensor x) -> Tensor", pure=True)
    register(function)
    model = prepare(calling(name))
    register(function)
    with pytest.raises(verglas.UsageError, match="has been folded"):
        register(np.negative)
    assert np.array_equal(model(X), np.ones((2, 2)))


def test_a_closer_overload_takes_the_calls_of_a_loaded_model():
    verglas.register_operator("again::near(Tensor x, float y) -> Tensor", lambda x, y: x + 100)
    text = """func.func @forward(%x: !script.tensor, %n: i64) -> !script.tensor {
      %y = aten.again.near(%x, %n) : !script.tensor
      return %y : !script.tensor
    }"""
    model = verglas.load(io.BytesIO(text.encode()))
    verglas.register_operator("again::near.int(Tensor x, int y) -> Tensor", np.add)
    assert model(X, 1).tolist() == verglas.freeze(model)(X, 1).tolist() == [1, 1]


def test_another_overload_is_added_and_a_changed_one_is_refused():
    verglas.register_operator("again::g(Tensor x) -> Tensor", lambda x: x + 1)
    verglas.register_operator("again::g(Tensor x, int n) -> Tensor", np.add)
    for schema, pure in [
        ("again::g(Tensor x) -> Tensor", True),
        ("again::g(Tensor(a!) x) -> Tensor(a!)", False),
        ("again::g(Tensor x, float by=1.) -> Tensor", False),
    ]:
        with pytest.raises(verglas.UsageError, match="already registered"):
            verglas.register_operator(schema, np.negative, pure)
    assert np.array_equal(calling("g")(X), np.ones((2, 2)))


def test_a_built_in_operator_cannot_be_replaced():
    with pytest.raises(verglas.UsageError, match="aten::relu is built in"):
        verglas.register_operator("aten::relu(Tensor self) -> Tensor", np.abs)


def test_a_view_can_be_written_by_the_model_but_not_by_the_operator():
    def writing_through(name):
        text = f"""func.func @forward(%x: !script.tensor) {{
          %view = aten.again.{name}(%x) : !script.tensor
          %same = aten.zero_(%view) : !script.tensor
          return
        }}"""
        return verglas.load(io.BytesIO(text.encode()))

    verglas.register_operator("again::tail(Tensor(a) x) -> Tensor(a)", lambda x: x[1:])
    verglas.register_operator("again::sly(Tensor(a) x) -> Tensor(a)", lambda x: np.abs(x, out=x))
    x = np.ones(2, np.float32)
    writing_through("tail")(x)
    assert x.tolist() == [1, 0]
    with pytest.raises(verglas.ProgramError, match="read-only"):
        writing_through("sly")(x)


def test_an_operator_that_is_named_like_dropout_is_not_dropped():
    schema = "again::scaled_dropout(Tensor x, float p, bool train) -> Tensor"
    verglas.register_operator(schema, lambda x, p, train: x * np.float32(1 - p))
    text = """func.func @forward(%x: !script.tensor) -> !script.tensor {
      %p = script.constant 0.25 : f64
      %no = script.constant false : i1
      %y = aten.again.scaled_dropout(%x, %p, %no) : !script.tensor
      return %y : !script.tensor
    }"""
    frozen = verglas.freeze(verglas.load(io.BytesIO(text.encode())))
    assert frozen(np.ones(1, np.float32)).tolist() == [0.75]
