"""Operators at sizes that are known only at run time."""

import pytest
import torch
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

import verglas
from tests.operators import dynamic, opinfo
from tests.operators.scripting import script_function
from tests.support import assert_same, load, plain
from verglas.dialects import lin

_LAYERS = "glu pad.constant pad.reflect pad.replicate conv1d layer_norm rms_norm linear embedding"
_OTHERS = "zeros_like triu cat stack view reshape flatten expand unfold roll repeat gather"
GENERAL = [
    *_OTHERS.split(),
    *["softmax", "mean", "var", "matmul", "bmm", "masked_fill"],
    *(f"nn.functional.{name}" for name in _LAYERS.split()),
]


@pytest.mark.parametrize("name", GENERAL)
def test_one_straight_version_serves_every_size(name):
    outcomes = opinfo.check("ops", name, torch.float32, "numpy", 2, probe="dynamic")
    assert opinfo.worst(outcomes).verdict == "pass", outcomes


@pytest.mark.parametrize(
    "function",
    [lambda x: x @ x.new_ones(5, 7), lambda x: torch.stack([x, x], 1), lambda x: x.argsort(1) + 1],
)
def test_an_empty_result_has_its_own_shape(function):
    case = opinfo.record(opinfo.Sample(lambda: function, (torch.ones(0, 5),), {}))
    assert opinfo.judge(case, "full").verdict == "pass"


def signals(*shapes):
    generator = torch.Generator().manual_seed(0)
    return [(torch.randn(shape, generator=generator),) for shape in shapes]


def assert_one_version(model, calls, backend):
    """The first call's code serves the others, and none is left to the interpreter."""
    compiled = verglas.compile(load(model), backend=backend, require_full_compilation=True)
    with dynamic.every_axis_dynamic(), torch.no_grad():
        for arguments in calls:
            assert_same(compiled(*plain(arguments)), model(*arguments))
    assert "pins" not in dynamic.weaknesses(compiled)
    assert len(compiled.kernels()) == 1
    assert not any(segment.interpreted for segment in compiled.explain().segments)


MATRICES = signals((5, 6), (9, 4), (1, 3), (0, 5), (40, 2))
IMAGES = signals((2, 3, 5, 7), (1, 2, 1, 2), (1, 1, 70, 64), (3, 1, 12, 9))
RESIZE = "torch.nn.functional.interpolate(x, "
PROGRAMS = {
    "x.nonzero(), torch.where(x > 0), x[x > 0], x.masked_select(x < -9)": MATRICES,
    "x.index_put([x > 0], x[x > 0] * 2), x[x[:, 0] > 0]": MATRICES,
    "x.repeat_interleave((x[:, 0].abs() * 3).long(), 0)": MATRICES,
    "torch.bincount((x.abs() * 4).long().flatten(), minlength=2)": MATRICES,
    "torch.ops.aten.one_hot((x.abs() * 4).long())": MATRICES[:3],
    "torch._unique2(x.round(), True, True, True)": MATRICES,
    "torch.ops.aten.unique_dim(x.sign(), 0, True, True, True)": MATRICES,
    "torch.unique_consecutive(x.sign(), True, True)": MATRICES,
    "torch.isin(x.round(), (x * 3).round().log().exp().round())": MATRICES,
    "torch.histc(x, 5), torch.histc(x, 3, -1, 1)": MATRICES,
    "x.narrow(1, x.sum().gt(0).long(), 1), x.tensor_split(torch.stack([x.gt(1).sum()]))": MATRICES,
    "torch._reshape_from_tensor(x, torch._shape_as_tensor(x).flip(0))": MATRICES,
    "torch.arange(0.0, x.size(0)), torch.arange(0, x.size(0), 0.3)": MATRICES,
    "torch.linspace(0, 1, x.size(0)), torch.cat([x, x], 1).chunk(2, 1)": MATRICES,
    "torch.constant_pad_nd(x, [0, -x.size(1) % 4, 1, 1 - x.size(0)])": MATRICES,
    RESIZE + "scale_factor=1.7), " + RESIZE + "size=[x.size(3), 8])": IMAGES,
    RESIZE + "scale_factor=1.1), " + RESIZE + "size=[9, 90], mode='nearest-exact')": IMAGES,
    RESIZE + "scale_factor=1.1, mode='bilinear')": IMAGES,
    RESIZE + "size=[x.size(3), 7], mode='bicubic', align_corners=True)": IMAGES,
    RESIZE + "size=[x.size(3), 7], mode='bilinear', antialias=True)": IMAGES,
    "torch.adaptive_avg_pool1d(x[0], [x.size(2)]), torch.adaptive_max_pool1d(x[0], [3])": IMAGES,
    "torch.nn.functional.avg_pool2d(x, x.shape[2:]), torch.max_pool2d(x, x.shape[2:])": IMAGES,
    "torch.grid_sampler(x, torch.stack([x[:, 0], -x[:, -1]], 3), 0, 2, False)": IMAGES,
}


@pytest.mark.parametrize("backend", ["numpy", "native"])
@pytest.mark.parametrize("expression", PROGRAMS)
def test_sizes_that_data_or_inputs_decide(expression, backend):
    function = script_function(f"def f(x: Tensor):\n    return {expression}\n")
    assert_one_version(function, PROGRAMS[expression], backend)


class Attention(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.TransformerEncoderLayer(8, 2, 8, batch_first=True)

    def forward(self, x):
        heads, hidden = x.unflatten(2, [2, 4]).transpose(1, 2), x[:, :, 0] > 1
        attend = torch.nn.functional.scaled_dot_product_attention
        return (
            attend(heads, heads, heads, is_causal=True),
            attend(heads, heads[:1], heads[:1], ~hidden[:, None, None]),
            attend(heads, heads, heads, x[0, :, :1] * x[0, :, 1]),
            torch._native_multi_head_attention(
                *(x, x, x, 8, 2, self.layer.self_attn.in_proj_weight),
                *(self.layer.self_attn.in_proj_bias, self.layer.linear1.weight),
                *(self.layer.linear1.bias, hidden, False, True, 1),
            )[0],
            self.layer(x),
        )


@pytest.mark.parametrize("backend", ["numpy", "native"])
def test_attention_at_any_length(backend):
    model = torch.jit.script(Attention().eval())
    assert_one_version(model, signals((2, 70, 8), (3, 1, 8), (2, 333, 8)), backend)


@pytest.mark.parametrize("shape", [(2, 801, 8), (50, 170, 8)])
def test_attention_holds_no_square_of_scores(shape):
    model, (arguments,) = torch.jit.script(Attention().eval()), signals(shape)
    loaded = load(model)
    compiled = verglas.compile(loaded)
    with torch.no_grad():
        for ours in (loaded, compiled):
            assert_same(ours(*plain(arguments)), model(*arguments))
    values = [x for function in compiled.kernels() for op in function.walk() for x in op.results]
    shapes = [lin.spec_of(x).shape for x in values if isinstance(x.type, lin.TensorType)]
    assert shapes and (shape[0], 2, shape[1], shape[1]) not in shapes


@pytest.mark.parametrize("batch_first", [False, True])
def test_multi_head_attention_does_not_branch(batch_first):
    layer, (x,) = (
        torch.nn.MultiheadAttention(8, 2, batch_first=batch_first).eval(),
        *signals((3, 5, 8)),
    )
    case = opinfo.record(opinfo.Sample(lambda: layer, (x, x + 1, x + 2), {}))
    assert opinfo.judge_dynamic(case, "numpy", resizes=True).verdict == "pass"


class Packed(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm = torch.nn.LSTM(3, 4, 2, batch_first=True, bidirectional=True)

    def forward(self, x):
        lengths = (x[:, :, 0] > 0).sum(1).clamp(min=1)
        packed = pack_padded_sequence(x, lengths, batch_first=True, enforce_sorted=False)
        output, state = self.lstm(packed)
        return pad_packed_sequence(output, True, -1.0), state


@pytest.mark.parametrize("backend", ["numpy", "native"])
def test_packed_sequences(backend):
    calls = signals((4, 9, 3), (1, 1, 3), (7, 5, 3))
    assert_one_version(torch.jit.script(Packed().eval()), calls, backend)


@pytest.mark.parametrize("backend", ["numpy", "native"])
def test_group_norm_at_every_size(backend):
    """In float64, as torch's float32 is off by 5e-4 for a group of one element."""
    model = torch.nn.GroupNorm(2, 2).double()
    torch.nn.init.normal_(model.weight), torch.nn.init.normal_(model.bias)
    calls = signals((2, 2, 5), (3, 2, 1), (1, 2, 7), (4, 2, 33))
    reference = torch.jit.script(model)
    compiled = verglas.compile(load(model), backend=backend, require_full_compilation=True)
    for (x,) in calls * 2:
        assert_same(compiled(x.double().numpy()), plain(reference(x.double())))
    assert compiled.explain().compilations <= 3
