import re

import pytest
import torch
from torch import Tensor, nn
from torch.ao import quantization
from torch.nn.utils.rnn import pack_padded_sequence

import verglas
from tests.building.driving import assert_library_matches
from tests.export.exporting import assert_exports
from tests.frontend.archives import check
from tests.quantized.support import MARKS, check_compiled, check_everywhere, forward
from tests.support import assert_same, load
from verglas.lowering.llvm.program import Program
from verglas.lowering.llvm.target import named_target

pytestmark = MARKS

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


@pytest.mark.parametrize("config", CONFIGS)
@pytest.mark.parametrize("kind", [nn.LSTMCell, nn.GRUCell, nn.RNNCell])
def test_cells(kind, config):
    check_compiled(
        quantized(Applied(kind(6, 8)), config), forward(torch.randn(3, 6)), 1e-5, ["branches"]
    )


@pytest.mark.parametrize("target", ["x86-64-v3", "x86-64-v4"])
def test_a_reduced_range_is_multiplied_as_bytes_without_vnni(target):
    layer = nn.Linear(64, 32)
    layer.weight.data = -torch.ones(32, 64)
    x = torch.full((7, 64), 125.5)
    x[0, 0] = -1.5  # the zero point rounds up, and takes the others to 128
    model = torch.jit.script(quantized(Applied(layer)))
    compiled = verglas.compile(load(model))
    assert_same(compiled(x.numpy()), model(x), 1e-6)
    (kernel,) = compiled.kernels()
    assert re.search(r"pmadd\.?ub", Program(kernel, named_target(target)).text())


def test_traced_and_frozen():
    x = torch.randn(3, 16)
    traced = torch.jit.trace(quantized(nn.Sequential(nn.Linear(16, 4))), x)
    check(traced, (x,))
    check(torch.jit.freeze(traced), (x,))


@pytest.mark.parametrize("kind", [nn.LSTM, nn.GRU])
def test_packed_sequences_are_compiled(kind):
    model, x = quantized(OverPacked(kind(6, 8))), torch.randn(5, 3, 6)
    compiled = verglas.compile(load(model), require_full_compilation=True)
    assert_same(compiled(x.numpy()), model(x))
    assert not any(segment.interpreted for segment in compiled.explain().segments)


@pytest.mark.parametrize("kind", [nn.LSTM, nn.GRU])
def test_every_stage_export_and_c(kind, tmp_path):
    module = torch.jit.script(quantized(Applied(kind(6, 8))))
    calls, dynamic = forward(torch.randn(5, 3, 6), torch.randn(2, 1, 6)), {"forward": {0: [0, 1]}}
    check_everywhere(module, calls, tmp_path, 1e-4)
    assert_exports(module, calls, tmp_path / "export.mlir", dynamic=dynamic)
    assert_library_matches(module, calls, tmp_path, dynamic)
