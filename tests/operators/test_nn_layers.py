"""Norms, dropout, recurrent layers, attention, embeddings and losses."""

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn.utils import rnn

from tests.operators.nn_cases import (
    INF,
    STAGES,
    assert_agrees,
    assert_both_raise,
    scripted,
    table,
)
from tests.support import at_stage, load

INDICES = torch.tensor([1, 4, 4, 0, 2, 1])
OFFSETS = torch.tensor([0, 0, 3, 5, 6])
LABELS = torch.tensor([2, -100, 0])
BLIND_ROW = torch.tensor([[True, False, True], [False, False, False]])
VARIANCE = torch.tensor([0.5, 1.0, 2.0])
ATTEND = "F.scaled_dot_product_attention"


@table(
    ("torch.batch_norm(a, b, None, c, d, True, 0.3, 1e-3, False)", (4, 3, 2), 3, 3, VARIANCE),
    ("torch.native_batch_norm(a, None, b, c, d, False, 0.3, 1e-3)", (4, 3), 3, 3, VARIANCE),
    ("torch.instance_norm(a, None, None, b, c, True, 0.3, 1e-3, False)", (2, 3, 4), 3, VARIANCE),
    ("torch.native_group_norm(a, b, None, 2, 4, 3, 2, 1e-5)", (2, 4, 3), 4),
    ("torch.layer_norm(a + 100, [3, 4], None, b, 1e-5)", (2, 3, 4), (3, 4)),
    ("torch.rms_norm(a * 1e-4, [4])", (2, 4)),
    ("[torch._weight_norm(a, b, 1), torch._weight_norm(a, b[0, 0, 0], -1)]", (2, 3, 4), (1, 3, 1)),
    ("torch.dropout(a, 0.5, False).add_(1)", 3),
    ("torch.dropout(a, 1., True), torch.alpha_dropout(a, 1., True)", 3),
    (f"{ATTEND}(a, b, c, d)", (1, 2, 2, 4), (1, 2, 3, 4), (1, 2, 3, 5), BLIND_ROW),
    (f"{ATTEND}(a, b, b, c, scale=2.)", (2, 4), (3, 4), torch.where(BLIND_ROW, 0.5, -INF)),
    (f"{ATTEND}(a, b, b, is_causal=True, enable_gqa=True)", (1, 4, 2, 3), (1, 2, 5, 3)),
    *(
        (f"torch.embedding_bag(a, b, c, False, {options})[0]", (5, 3), INDICES, OFFSETS)
        for options in ("0, False, None, True, 4", "1, False, None, False, 1", "2")
    ),
    ("F.embedding(b, a, max_norm=1.)", (5, 3), INDICES),
    ("F.cross_entropy(a, b, c, label_smoothing=0.2)", (3, 3), LABELS, VARIANCE),
    ("F.binary_cross_entropy_with_logits(a.double(), b)", 3, 3),
    ("F.nll_loss(a, b[1:2])", (1, 3), LABELS),
    ("F.binary_cross_entropy(a, a.flip(0))", torch.tensor([0.0, 0.3, 1.0])),
    (
        "torch.ctc_loss(a.log_softmax(2), b, [4, 2, 3], [3, 3, 0], 3, 0, True)",
        (4, 3, 5),
        INDICES,
    ),
    ("torch._C._nn.pad_sequence([a, b], False, 2., 'left')", (2, 3), (4, 3)),
)
def test_matches_torch(expression, inputs):
    assert_agrees(*scripted(expression, inputs))


@table(
    ("torch.embedding(a, b)", (3, 2), INDICES),
    ("torch.embedding(a, -b)", (5, 2), INDICES),
    ("torch.layer_norm(a, [3])", (3, 2)),
    ("torch.batch_norm(a, None, None, None, None, False, 0.1, 1e-5, False)", (3, 2)),
    ("torch.gru_cell(a, b, c, c)", (2, 3), (1, 3), (9, 3)),
    ("torch.dropout(a, 1.5, False)", 3),
    ("F.nll_loss(a, b)", (6, 3), INDICES),
)
def test_raises_like_torch(expression, inputs):
    assert_both_raise(*scripted(expression, inputs))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_batch_norm_of_halves_updates_its_statistics(dtype):
    inputs = [torch.arange(12.0).reshape(4, 3), torch.zeros(3), torch.ones(3)]
    expression = "torch.batch_norm(a, None, None, b, c, True, 0.5, 1e-5, False)"
    assert_agrees(*scripted(expression, [x.to(dtype) for x in inputs]), tolerance=1e-2)


@pytest.mark.parametrize("stage", STAGES)
@pytest.mark.parametrize("layer", [nn.Dropout, nn.Dropout1d, nn.AlphaDropout])
def test_dropout_in_training_draws_anew_and_keeps_the_mean(layer, stage):
    model = at_stage(load(layer(0.25)), stage)
    x = np.random.default_rng(0).standard_normal((200, 200, 2), np.float32)
    x += layer is not nn.AlphaDropout
    first, second = model(x), model(x)
    assert (first != second).mean() == pytest.approx(2 * 0.25 * 0.75, abs=0.03)
    assert first.mean() == pytest.approx(x.mean(), abs=0.05)


class Recurrent(nn.Module):
    def __init__(self, layer):
        super().__init__()
        self.layer = layer

    def forward(self, x):
        return self.layer(x), self.layer(x[0])

    @torch.jit.export
    def packed(self, x, lengths):
        output, state = self.layer(rnn.pack_padded_sequence(x, lengths, enforce_sorted=False))
        return rnn.pad_packed_sequence(output, True, -1.0, 6), state


@pytest.mark.parametrize(
    ("layer", "options"),
    [
        (nn.LSTM, {"proj_size": 2, "bidirectional": True}),
        (nn.LSTM, {"bias": False, "batch_first": True}),
        (nn.GRU, {"bidirectional": True, "dropout": 0.5}),
        (nn.RNN, {"nonlinearity": "relu"}),
    ],
)
def test_recurrent_layers(layer, options):
    torch.manual_seed(0)
    x = torch.randn(3, 4, 5)
    calls = [("forward", (x,)), ("packed", (x, torch.tensor([2, 3, 1, 2])))]
    assert_agrees(Recurrent(layer(5, 3, 2, **options)).eval(), calls)


@pytest.mark.parametrize("options", [{}, {"norm_first": True, "activation": "gelu"}])
def test_transformer_encoder_with_masks(options):
    torch.manual_seed(0)
    layer = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True, **options)
    encoder = nn.TransformerEncoder(layer, 2, nn.LayerNorm(8), enable_nested_tensor=not options)
    x, causal = torch.randn(3, 4, 8), torch.ones(4, 4).triu(1).bool()
    trailing = torch.arange(4) >= torch.tensor([[3], [1], [2]])
    masks = [(None, None), (None, trailing), (None, trailing.roll(1, 1)), (causal, trailing)]
    assert_agrees(encoder.eval(), [("forward", (x, *pair)) for pair in masks])


class SelfAttention(nn.Module):
    def __init__(self):
        super().__init__()
        self.attention = nn.MultiheadAttention(8, 2, batch_first=True)

    def forward(self, x, padding):
        output, _ = self.attention(x, x, x, need_weights=False)
        return output, self.attention(x, x, x, padding, average_attn_weights=False)


def test_fused_multi_head_attention():
    torch.manual_seed(0)
    assert_agrees(SelfAttention().eval(), [("forward", (torch.randn(2, 3, 8), ~BLIND_ROW))])
