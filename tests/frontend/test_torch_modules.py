"""Scripted `torch.nn` modules, whose code is the most varied that people have."""

import pytest
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from tests.frontend.archives import check


class PackedLstm(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm = nn.LSTM(8, 4, num_layers=2, bidirectional=True, batch_first=True)

    def forward(self, x: Tensor):
        packed = pack_padded_sequence(x, torch.tensor([2, 5, 3]), True, enforce_sorted=False)
        output, state = self.lstm(packed)
        return pad_packed_sequence(output, batch_first=True), state


def sequence():
    return torch.randn(3, 5, 8)


def image():
    return (torch.randn(2, 4, 6, 6),)


def padding():
    return torch.arange(5) >= torch.tensor([[5], [3], [4]])


def encoder():
    return nn.TransformerEncoder(nn.TransformerEncoderLayer(8, 2, 16, batch_first=True), 2)


CASES = {
    "transformer": lambda: (nn.Transformer(8, 2, 1, 1, 16), (sequence(), sequence())),
    "encoder": lambda: (encoder(), (sequence(),)),
    "padded_encoder": lambda: (encoder(), (sequence(), None, padding())),
    "self_attention": lambda: (nn.MultiheadAttention(8, 2, batch_first=True), (sequence(),) * 3),
    "attention": lambda: (
        nn.MultiheadAttention(8, 2, add_bias_kv=True, batch_first=True),
        (sequence(), sequence(), sequence(), padding()),
    ),
    "packed_lstm": lambda: (PackedLstm(), (sequence(),)),
    "upsample": lambda: (nn.Upsample(scale_factor=1.5, mode="bilinear"), image()),
    "transposed": lambda: (nn.ConvTranspose2d(4, 2, 3, 2), image()),
    "circular": lambda: (nn.Conv2d(4, 2, 3, padding="same", padding_mode="circular"), image()),
    "instance_norm": lambda: (nn.InstanceNorm2d(4, track_running_stats=True), image()),
    "weight_norm": lambda: (nn.utils.parametrizations.weight_norm(nn.Linear(6, 2)), image()),
    "embedding_bag": lambda: (nn.EmbeddingBag(9, 4), (torch.randint(9, (2, 3)),)),
}


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", CASES)
def test_module(name):
    torch.manual_seed(0)
    module, arguments = CASES[name]()
    check(module.eval(), arguments)
