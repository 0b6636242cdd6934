"""IREE compiles what export writes, and computes what TorchScript does."""

import pytest

from tests.export import test_operators as operators
from tests.export import test_state as state
from tests.export.exporting import assert_exports


@pytest.mark.parametrize("name", state.STATEFUL)
def test_state(name, path):
    make, calls = state.STATEFUL[name]
    assert_exports(make(), calls, path, iree=True)


@pytest.mark.parametrize("kind", operators.BATCHED)
def test_fixed(kind, path):
    assert_exports(kind(), operators.batches(kind, 3), path, iree=True)


@pytest.mark.parametrize("kind", operators.BATCHED)
def test_dynamic(kind, path):
    assert_exports(kind(), operators.batches(kind, 3, 1), path, iree=True, dynamic={"forward": {"x": 0}})


def test_dynamic_dimensions(path):
    calls = operators.sentences((2, 7), (1, 1), (3, 2), (1, 16))
    assert_exports(operators.Sequence(), calls, path, dynamic=operators.SENTENCE_AXES, iree=True)
