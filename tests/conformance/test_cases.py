import random

import pytest

import verglas
from tests.conformance import CASES
from tests.support import STAGES, assert_matches_torch, assert_same, load, observe
from verglas.dialects.aten import AtenOp
from verglas.dialects.verification import verify_program


@pytest.mark.parametrize("name", CASES)
def test_every_stage_matches_torchscript(name, tmp_path):
    assert_matches_torch(*CASES[name](), STAGES, tmp_path)


@pytest.mark.parametrize("name", CASES)
def test_compiled_module_survives_saving_between_calls(name, tmp_path):
    module, calls = CASES[name]()
    model = load(module)
    compiled = verglas.compile(model, backend="numpy", fallback_ops=["aten::mul"], min_block_size=1)
    got = observe(compiled, calls[:1])
    verglas.Module.save(compiled, tmp_path / "compiled.mlir")
    got += observe(verglas.load(tmp_path / "compiled.mlir"), calls[1:])
    assert_same(got, observe(model, calls))


@pytest.mark.parametrize("name", CASES)
def test_forcing_random_operators_into_fallback_changes_nothing(name):
    module, calls = CASES[name]()
    model, choices = load(module), random.Random(name)
    used = sorted({op.operator_name for op in model.to_ir().walk() if isinstance(op, AtenOp)})
    variants = [
        verglas.compile(
            model,
            backend=backend,
            fallback_ops=choices.sample(used, choices.randint(0, (len(used) + 1) // 2)),
            min_block_size=size,
        )
        for backend in ("numpy", "native", "tensors-only")
        for size in choices.sample([None, 1, 2, 4], 2)
    ]
    want = observe(model, calls)
    for variant in variants:
        verify_program(variant.to_ir())
        assert_same(observe(variant, calls), want)
