"""A derivative is exported as any other code is. `tests/building` builds the same cases."""

import pytest

from tests.conformance import CASES
from tests.export.exporting import assert_exports


@pytest.mark.parametrize(
    "name", ["forces_of_pairs", "backward_through_a_loop_and_a_branch", "second_derivative"]
)
def test_exports_for_any_size(name, tmp_path):
    module, calls = CASES[f"gradients.{name}"]()
    assert_exports(module, calls, tmp_path / "model.mlir", dynamic={"forward": {0: 0}}, iree=True)
