"""The benchmark models give right answers, and compile to what makes them fast."""

import io
from functools import cache

import pytest
import torch

import verglas
from benchmarks.workloads import WORKLOADS
from tests.support import archive_of, assert_same, observe

ONE_NATIVE_CALL = [
    "silero_vad",
    "lstm_stream",
    "gru_denoiser",
    "policy_mlp",
    "resnet18",
    "bert_encoder",
]


@cache
def recorded(name):
    workload = WORKLOADS[name]
    archive = archive_of(workload.build())
    count = 130 if workload.kind == "latency" else 2
    calls = [("forward", workload.inputs(seed)) for seed in range(count)]
    return archive, calls, observe(torch.jit.load(io.BytesIO(archive)), calls)


def loaded(name):
    return verglas.load(io.BytesIO(recorded(name)[0]))


@pytest.mark.parametrize("backend", ["numpy", "native"])
@pytest.mark.parametrize("name", WORKLOADS)
def test_matches_torchscript(name, backend):
    _, calls, want = recorded(name)
    compiled = verglas.compile(loaded(name), backend=backend, methods=["forward"])
    assert_same(observe(compiled, calls), want, 1e-3)
    explanation = compiled.explain()
    if name in ONE_NATIVE_CALL:
        assert (len(explanation.segments), explanation.fallbacks) == (1, [])
        assert 1 <= explanation.compilations <= 2
    if name == "kv_decoder":
        assert explanation.compilations <= 4


def test_frozen_resnet_has_only_arithmetic_left():
    text = str(verglas.freeze(loaded("resnet18")))
    assert text.count("aten.conv2d") == 20
    assert not [word for word in ("getattr", "call", "batch_norm") if word in text]


def test_frozen_mixer_has_no_interface_call():
    assert "call_interface" in str(loaded("interface_mixer"))
    assert "call_interface" not in str(verglas.freeze(loaded("interface_mixer")))


def test_many_sequence_lengths_share_a_kernel():
    oracle = torch.jit.load(io.BytesIO(recorded("bert_encoder")[0]))
    ids, mask = WORKLOADS["bert_encoder"].inputs(0)
    calls = [("forward", (ids[:, :n].clone(), mask[:, :n].clone())) for n in range(3, 53)]
    compiled = verglas.compile(loaded("bert_encoder"))
    assert_same(observe(compiled, calls), observe(oracle, calls), 1e-3)
    assert compiled.explain().compilations <= 4 and not compiled.explain().fallbacks
