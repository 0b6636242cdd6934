import pytest
import torch
from torch import Tensor, nn
from torch.ao import quantization
from torch.nn.utils.rnn import pack_padded_sequence

import verglas
from tests.frontend.archives import check, missing_from
from tests.support import archive_of, assert_same, load

pytestmark = [
    pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::UserWarning"),
    pytest.mark.skipif(
        "fbgemm" not in torch.backends.quantized.supported_engines,
        reason="the reference is FBGEMM, which this build of torch lacks",
    ),
]

CONFIGS = {
    "int8": quantization.default_dynamic_qconfig,
    "per_channel": quantization.per_channel_dynamic_qconfig,
    "float16": quantization.float16_dynamic_qconfig,
}


class Applied(nn.Module):
    def __init__(self, layer):
        super().__init__()
        self.layer = layer

    def forward(self, x: Tensor):
        return self.layer(x)


class OverPacked(Applied):
    def forward(self, x: Tensor):
        output, state = self.layer(pack_padded_sequence(x, torch.tensor([5, 3, 2])))
        return output.data, state


def quantized(module, config="int8"):
    kinds = (nn.Linear, nn.LSTM, nn.GRU, nn.LSTMCell, nn.GRUCell, nn.RNNCell)
    dtype = torch.float16 if config == "float16" else torch.qint8
    return quantization.quantize_dynamic(
        module.eval(), dict.fromkeys(kinds, CONFIGS[config]), dtype
    )


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize("config", CONFIGS)
def test_linear(config):
    layers = nn.Sequential(nn.Linear(16, 32), nn.ReLU(), nn.Linear(32, 4, bias=False))
    x = torch.randn(2, 5, 16)
    inputs = [x, x[0].abs(), -x[0].abs(), x * 1e-4, x * 0, x[:0], x[0, 0], x.double()]
    check(quantized(layers, config), *((given,) for given in inputs))


@pytest.mark.parametrize("config", CONFIGS)
@pytest.mark.parametrize("kind", [nn.LSTM, nn.GRU])
@pytest.mark.parametrize("wrapper", [Applied, OverPacked])
def test_recurrent_layers(wrapper, kind, config):
    layer = kind(6, 8, num_layers=2, bidirectional=True, batch_first=wrapper is Applied)
    check(quantized(wrapper(layer), config), (torch.randn(5, 3, 6),))


@pytest.mark.parametrize("kind", [nn.LSTMCell, nn.GRUCell, nn.RNNCell])
def test_cells(kind):
    check(quantized(Applied(kind(6, 8))), (torch.randn(3, 6),))


def test_traced_and_frozen():
    x = torch.randn(3, 16)
    traced = torch.jit.trace(quantized(nn.Sequential(nn.Linear(16, 4))), x)
    check(traced, (x,))
    check(torch.jit.freeze(traced), (x,))


def test_static_quantization_says_so():
    def prepared(layer, x):
        model = nn.Sequential(quantization.QuantStub(), layer, quantization.DeQuantStub()).eval()
        model.qconfig = quantization.default_qconfig
        model = quantization.prepare(model)
        model(x)
        return quantization.convert(model)

    image = torch.randn(1, 1, 2, 2)
    with pytest.raises(verglas.UnsupportedError, match="static quantization"):
        load(prepared(nn.Conv2d(1, 1, 1), image))(image.numpy())
    x = torch.randn(2, 3)
    linear = prepared(nn.Linear(3, 3), x)
    assert "quantized::linear (static quantization)" in missing_from(archive_of(linear))
    with pytest.raises(verglas.UnsupportedError, match="static quantization"):
        load(linear)(x.numpy())


@pytest.mark.parametrize("kind", [nn.LSTM, nn.GRU])
def test_packed_sequences_are_compiled(kind):
    model, x = quantized(OverPacked(kind(6, 8))), torch.randn(5, 3, 6)
    compiled = verglas.compile(load(model), require_full_compilation=True)
    assert_same(compiled(x.numpy()), model(x))
    assert not any(segment.interpreted for segment in compiled.explain().segments)
