"""Whole models, as each of torch's ways to quantize writes them."""

import io

import numpy as np
import pytest
import torch
import torch.ao.nn.quantized as layers
from torch import Tensor, nn
from torch.ao import quantization
from torch.ao.quantization.quantize_fx import convert_fx, prepare_fx

import verglas
from tests.building.driving import assert_library_matches, drive
from tests.export.exporting import assert_exports
from tests.frontend.archives import missing_from, records_of, zipped
from tests.quantized.support import (
    MARKS,
    calibrated,
    check_compiled,
    check_everywhere,
    forward,
    noise,
)
from tests.support import STAGES, archive_of, assert_same, at_stage, load, observe, plain
from verglas.dialects import lin

pytestmark = MARKS

IMAGES = noise(4, 3, 9, 9)
CALLS = forward(noise(1, 3, 9, 9), noise(2, 3, 7, 11), noise(3, 3, 13, 9))


class Network(nn.Module):
    def __init__(self):
        super().__init__()
        self.enter, self.leave = quantization.QuantStub(), quantization.DeQuantStub()
        self.stem = nn.Sequential(nn.Conv2d(3, 16, 3, padding=1), nn.BatchNorm2d(16), nn.ReLU())
        self.depthwise, self.swish = nn.Conv2d(16, 16, 3, padding=1, groups=16), nn.Hardswish()
        self.skip, self.join = layers.FloatFunctional(), layers.FloatFunctional()
        self.pool, self.drop = nn.AdaptiveAvgPool2d(1), nn.Dropout()
        self.head = nn.Linear(32, 5)

    def forward(self, x: Tensor):
        x = self.stem(self.enter(x))
        y = self.skip.add_relu(x, self.swish(self.depthwise(x)))
        x = self.pool(self.join.cat([x, y], 1))
        return self.leave(self.head(self.drop(x.flatten(1))))


class Plain(Network):
    def forward(self, x: Tensor):
        x = self.stem(x)
        y = torch.relu(x + self.swish(self.depthwise(x)))
        y += 3
        x = self.pool(torch.cat([x, y * 0.5], 1))
        return self.head(self.drop(x.flatten(1)))


def eager():
    fused = quantization.fuse_modules(Network().eval(), [["stem.0", "stem.1", "stem.2"]])
    return calibrated(fused, IMAGES)


def by_fx():
    observed = prepare_fx(Plain().eval(), quantization.get_default_qconfig_mapping(), (IMAGES,))
    observed(IMAGES)
    return convert_fx(observed)


def by_jit():
    config = {"": quantization.get_default_qconfig("fbgemm")}
    scripted = torch.jit.script(Plain().eval())
    return quantization.quantize_jit(scripted, config, lambda model, x: model(x), [IMAGES])


def dynamically_by_jit():
    config = {"": quantization.per_channel_dynamic_qconfig}
    return quantization.quantize_dynamic_jit(torch.jit.script(Plain().eval()), config)


WAYS = {
    "eager_scripted": lambda: torch.jit.script(eager()),
    "eager_traced": lambda: torch.jit.trace(eager(), IMAGES),
    "eager_frozen": lambda: torch.jit.freeze(torch.jit.script(eager())),
    "fx_scripted": lambda: torch.jit.script(by_fx()),
    "fx_frozen": lambda: torch.jit.freeze(torch.jit.trace(by_fx(), IMAGES)),
    "jit": by_jit,
    "jit_dynamic": dynamically_by_jit,
}


@pytest.mark.parametrize("way", WAYS)
def test_every_stage(way, tmp_path):
    module = WAYS[way]()
    assert not missing_from(archive_of(module))
    check_everywhere(module, CALLS, tmp_path, 1e-2 if "dynamic" in way else 1e-6)


def test_export_and_c(tmp_path):
    module, dynamic = torch.jit.script(eager()), {"forward": {0: [0, 2, 3]}}
    assert_exports(module, CALLS, tmp_path / "model.mlir", dynamic=dynamic)
    assert_library_matches(module, CALLS, tmp_path, dynamic)


class Twins(nn.Module):
    """Each side has one type. Only the right one changes its scale, and so keeps it as state."""

    def __init__(self):
        super().__init__()
        self.left, self.right = (
            calibrated(quantization.QuantWrapper(nn.Conv2d(3, 2, 1)), IMAGES * k) for k in (1, 3)
        )

    def forward(self, x: Tensor):
        self.right.module.scale *= 1.5
        return self.left(x), self.right(x)


def test_submodules_of_one_type_freeze_by_instance(tmp_path):
    module = torch.jit.script(Twins().eval())
    assert module.left.module._c._type() == module.right.module._c._type()
    check_everywhere(module, CALLS, tmp_path)
    frozen = verglas.freeze(load(module))
    assert frozen.right.module.scale == module.right.module.scale
    assert not hasattr(frozen, "left") and not hasattr(frozen.right.module, "_packed_params")


def test_weights_can_be_replaced_through_the_layers_own_methods():
    layer, x = calibrated(quantization.QuantWrapper(nn.Linear(9, 4)), IMAGES), noise(2, 9)
    module = torch.jit.script(layer)
    model, weight = load(module), torch.quantize_per_tensor(noise(4, 9), 0.05, 2, torch.qint8)
    assert_same(model.module._packed_params._weight_bias(), layer.module._weight_bias())
    for each in (model, module):
        each.module._packed_params.set_weight_bias(weight, None)
    assert_same(model(x), module(x))


@pytest.mark.parametrize("is_static", [False, True])
def test_weights_stay_bytes(is_static, tmp_path):
    layer, x = nn.Sequential(nn.Linear(512, 512)), noise(2, 512)
    if is_static:
        layer = calibrated(quantization.QuantWrapper(layer), x)
    model = load(torch.jit.trace(layer if is_static else quantization.quantize_dynamic(layer), x))
    compiled = verglas.compile(model)
    compiled(x)
    constants = [op.array for op in compiled.kernels()[0].walk() if isinstance(op, lin.ConstantOp)]
    assert {array.dtype for array in constants if array.size > 512} == {np.dtype("int8")}
    model.save(tmp_path / "loaded.safetensors")
    compiled.save(tmp_path / "compiled.safetensors")
    verglas.build(model, tmp_path / "built", {"forward": (plain(x),)})
    for name in ("loaded.safetensors", "compiled.safetensors", "built.o"):
        assert 512 * 512 < (tmp_path / name).stat().st_size < 1.25 * 512 * 512


class Recommender(nn.Module):
    def __init__(self):
        super().__init__()
        self.words, self.bags = nn.Embedding(20, 8), nn.EmbeddingBag(30, 6, mode="sum")

    def forward(self, words: Tensor, items: Tensor, offsets: Tensor, weights: Tensor):
        rows = self.bags(items[:4].view(2, 2))
        return (
            self.words(words),
            self.bags(items, offsets),
            self.bags(items, offsets, weights),
            rows,
        )


@pytest.mark.parametrize("suffix", ["", "_4bit"])
def test_embeddings(suffix, tmp_path):
    config = getattr(quantization, f"float_qparams_weight_only_qconfig{suffix}")
    model = Recommender().eval()
    model.qconfig = config
    model = quantization.convert(quantization.prepare(model))
    model.words.dtype = model.bags.dtype  # which torch forgets
    module = torch.jit.script(model)
    tensor = torch.tensor
    calls = forward(
        (tensor([[1, 19], [0, 0]]), tensor([3, 29, 3, 7, 0]), tensor([0, 2, 2]), noise(5)),
        (tensor([[4, 5, 6]]), tensor([1, 2, 3, 4]), tensor([0]), noise(4)),
        (tensor([[20]]), tensor([1, 2, 3, 4]), tensor([0]), noise(4)),
    )
    want = observe(module, calls)  # torch cannot load a table of 4 bits that it has saved
    for stage in STAGES:
        assert_same(observe(at_stage(load(module), stage, tmp_path), calls), want, 1e-5)
    dynamic = {"forward": {0: [0, 1], 1: [0], 2: [0], 3: [0]}}
    inputs, returned = {"forward": plain(calls[0][1])}, [list(x["returned"]) for x in want[:2]]
    verglas.export(load(module), tmp_path / "export.mlir", inputs, dynamic)
    exported = verglas.load(tmp_path / "export.mlir")
    assert_same([list(exported.forward(*given)) for _, given in calls[:2]], returned, 1e-5)
    verglas.build(load(module), tmp_path / "model", inputs, dynamic)
    assert_same(drive(tmp_path, calls[:2])[0], returned, 1e-5)


class Attending(nn.Module):
    def __init__(self):
        super().__init__()
        self.enter, self.leave = quantization.QuantStub(), quantization.DeQuantStub()
        self.attention, self.norm = nn.MultiheadAttention(8, 2), nn.LayerNorm(8)
        self.lstm = nn.LSTM(8, 8)

    def forward(self, x: Tensor):
        x = self.enter(x)
        return self.leave(self.lstm(self.norm(self.attention(x, x, x)[0]))[0])


def test_static_attention_and_lstm():
    x = noise(3, 2, 8)
    module = torch.jit.trace(calibrated(Attending(), x), x)
    check_compiled(module, forward(x, -x), allowed=("branches", "pins"))


def test_layers_of_torch_1_3_declare_their_packed_weights_as_tensors():
    module = torch.jit.script(calibrated(quantization.QuantWrapper(nn.Conv2d(3, 2, 1)), IMAGES))
    records = records_of(archive_of(module))
    old, new = b"torch.ao.nn.quantized", b"torch.nn.quantized"
    packed = b"_packed_params : __torch__.torch.classes.quantized.Conv2dPackedParamsBase"
    assert any(packed in content for content in records.values())
    early = {
        name.replace("torch/ao/nn/", "torch/nn/"): content
        if name.startswith("data/")
        else content.replace(old, new).replace(packed, b"_packed_params : Tensor")
        for name, content in records.items()
        if not name.endswith("debug_pkl")
    }
    assert_same(verglas.load(io.BytesIO(zipped(early)))(IMAGES), module(IMAGES))


def test_damaged_settings_of_a_convolution_are_refused():
    layer = calibrated(quantization.QuantWrapper(nn.Conv2d(3, 2, 1)), IMAGES)
    records = records_of(archive_of(torch.jit.freeze(torch.jit.script(layer))))
    settings = np.array([2, 1, 1, 0, 0, 1, 1, 0, 0, 1, 0], np.int16)
    (name,) = (name for name, content in records.items() if content == settings.tobytes())
    settings[-2] = 0
    with pytest.raises(verglas.FormatError, match=r"packed weights of .* groups"):
        verglas.load(io.BytesIO(zipped(records | {name: settings.tobytes()})))
