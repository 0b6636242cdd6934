"""Every primitive, with fixed and with dynamic sizes."""

import pytest
import torch
from torch import nn
from torch.nn import functional as F
from xdsl.context import Context
from xdsl.dialects import get_all_dialects
from xdsl.parser import Parser

import verglas
from tests.export.exporting import assert_exports, noise
from tests.support import load, plain


class Elements(nn.Module):
    def forward(self, x):
        n = (x * 40).long()
        small, flags = n.to(torch.uint8), x > 0
        floats = [x.tan(), x.atan2(x + 1), x.round(), x.fmod(0.3), x.abs().pow(x), F.gelu(x)]
        ints = [n // 7, n % 5, n << 3, n >> 70, ~n, -n.abs(), n.clamp(-3, 9), n.to(torch.int8)]
        unsigned = [(small // 3).int(), (small > 100), small.float(), small.amax(0).long()]
        bools = [flags ^ (n > 3), ~flags, flags.any(0), flags.sum(1), n.to(torch.bool)]
        return floats, ints, unsigned, bools, x.half().float(), x.masked_fill(flags, -torch.inf)


class Moves(nn.Module):
    def forward(self, x):
        y = x.clone()
        y[:, ::2] = 1.0
        y.diagonal(0, 1, 2).mul_(3)
        order = x[0, 0].argsort()
        bins = (x[:, 0] > 0).long()
        return [
            y,
            x.flip(1, 2).permute(2, 0, 1),
            x.unfold(2, 3, 2),
            x[:, :, order],
            x.sort(1).values,
            x.cumsum(0),
            x.cumprod(2),
            x.roll(1, 2).flatten(),
            torch.cat([x, x * 2]),
            F.pad(x, [1, 2, 0, 1], value=3.0),
            torch.zeros_like(x[:, 0]).scatter_add(1, bins, x[:, 1]),
            x[:, 0].scatter(1, order[None, :2].expand(x.size(0), 2), 7.0),
            x @ x.transpose(1, 2),
            x.sum() / x.size(0) + torch.arange(x.size(0)),
        ]


class Windows(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.lines = nn.ModuleList(nn.Conv1d(4, 4, 3, 2, 1, groups=g) for g in (1, 2, 4))
        self.planes = nn.ModuleList(nn.Conv2d(4, 4, (3, 2), (2, 1), 1, 2, g) for g in (1, 2, 4))
        self.volumes = nn.ModuleList(nn.Conv3d(2, 4, 2, groups=g) for g in (1, 2))
        self.transposed = nn.ConvTranspose2d(4, 2, 3, 2)

    def forward(self, x):
        line, volume = x[:, :, 0], x.unflatten(1, (2, 2))
        results = [self.transposed(x), F.max_pool1d(line, 3, 2, 1), F.avg_pool1d(line, 2)]
        for conv in self.lines:
            results.append(conv(line))
        for conv in self.planes:
            results.append(conv(x))
        for conv in self.volumes:
            results.append(conv(volume))
        results += [F.max_pool2d(x, 3, 2, 1), F.avg_pool2d(x, 2), F.max_pool3d(volume, 2)]
        return results


class Sequence(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.words, self.positions = nn.Embedding(20, 8), nn.Embedding(16, 8)
        self.mix, self.conv = nn.Linear(8, 8), nn.Conv1d(8, 4, 3, 2, 1)

    def forward(self, ids, mask):
        assert ids.size(1) <= 16
        x = self.words(ids) + self.positions(torch.arange(ids.size(1)))
        x = F.layer_norm(self.mix(x), [8]) * mask.unsqueeze(2)
        heads = x.view(x.size(0), x.size(1), 2, 4).transpose(1, 2)
        x = F.scaled_dot_product_attention(heads, heads, heads).transpose(1, 2).flatten(2)
        if x.size(1) > 5:
            x = x * 2
        return self.conv(x.transpose(1, 2)), x[:, -2:].mean(1), x[:, 1:]


BATCHED = {Elements: (5,), Moves: (4, 5), Windows: (4, 6, 7)}


def batches(kind, *sizes):
    return [("forward", (noise(size, *BATCHED[kind], seed=size),)) for size in sizes]


def sentences(*shapes):
    return [("forward", ((noise(*s) * 9).long() % 20, noise(*s, seed=1))) for s in shapes]


SENTENCE_AXES = {"forward": {"ids": [0, 1], 1: [0, -1]}}


@pytest.mark.parametrize("kind", BATCHED)
def test_fixed_sizes(kind, path):
    assert "?" not in assert_exports(kind(), batches(kind, 3), path)


@pytest.mark.parametrize("kind", BATCHED)
def test_dynamic_batch(kind, path):
    assert_exports(kind(), batches(kind, 1, 4, 2), path, dynamic={"forward": {"x": 0}})


def test_dynamic_batch_and_length(path):
    calls = sentences((2, 7), (1, 1), (3, 2), (1, 16), (4, 5))
    assert_exports(Sequence(), calls, path, dynamic=SENTENCE_AXES)


def test_heavy_work_uses_named_ops(path):
    text = assert_exports(Windows(), batches(Windows, 2), path)
    for name in ("conv_1d_ncw_fcw", "conv_2d_nchw_fchw", "depthwise_conv_2d", "pooling_nchw_sum"):
        assert f"linalg.{name}" in text


def test_stock_xdsl_reads_pure_functions(path):
    text = assert_exports(Windows(), batches(Windows, 2), path, state="arguments")
    context = Context()
    for name, dialect in get_all_dialects().items():
        context.register_dialect(name, dialect)
    Parser(context, text).parse_module().verify()


class Hooked(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_forward_hook(double)
        self.table = torch.tensor([0.0, -0.0, -torch.inf, 123456789.0, torch.nan])

    def forward(self, pair: tuple[torch.Tensor, torch.Tensor], scale: float = 2.0) -> torch.Tensor:
        return pair[0] * scale / self.table + pair[1]


def double(module, given: tuple[tuple[torch.Tensor, torch.Tensor], float], result: torch.Tensor):
    return result * 2


def test_hooks_defaults_and_exact_constants(path):
    model, pair = load(Hooked()), plain((noise(5), noise(5) * 0))
    verglas.export(model, path, {"forward": (pair,)})
    assert verglas.load(path)(*pair).tobytes() == model(pair).tobytes()


@pytest.mark.parametrize(
    ("dynamic", "error", "message"),
    [
        ({"forward": {"input": [2]}}, verglas.UsageError, "no axis 2"),
        ({"forward": {"y": [0]}}, verglas.UsageError, "no tensor or number argument 'y'"),
        ({"forwrd": {0: [0]}}, verglas.UsageError, "did you mean 'forward'"),
        ({"forward": [0]}, verglas.UsageError, "by method and argument"),
    ],
)
def test_wrong_dynamic_axes(dynamic, error, message, path):
    layers = nn.Sequential(nn.Linear(4, 2))
    with pytest.raises(error, match=message):
        verglas.export(load(layers), path, {"forward": plain(noise(3, 4))}, dynamic)


class Squeezing(nn.Module):
    def forward(self, x):
        return (x * 2).squeeze()


@pytest.mark.parametrize(("layer", "wrong"), [(nn.Linear(4, 2), (3, 5)), (Squeezing(), (1, 4))])
def test_sizes_that_the_export_does_not_serve_raise(layer, wrong, path):
    calls = [("forward", (noise(size, 4),)) for size in (3, 2)]
    assert_exports(layer, calls, path, dynamic={"forward": {0: [0, 1]}})
    with pytest.raises(verglas.ProgramError):
        verglas.load(path)(plain(noise(*wrong)))


def test_stock_attention_with_one_tensor_given_thrice(path):
    x = noise(5, 1, 8)
    calls = [("forward", (x, x, x)), ("forward", (x, x + 1, x * 2))]
    assert_exports(nn.MultiheadAttention(8, 2).eval(), calls, path)


def test_arguments_are_checked(path):
    model = load(nn.Linear(4, 2))
    with pytest.raises(verglas.ProgramError, match=r"cannot export forward: aten::linear at"):
        verglas.export(model, path, {"forward": plain(noise(3, 5))})
    verglas.export(model, path, {"forward": plain(noise(3, 4))})
    with pytest.raises(verglas.ProgramError, match=r"tensor<3x4xf32>, not float32\[2, 4\]"):
        verglas.load(path)(plain(noise(2, 4)))


class Ordering(nn.Module):
    def forward(self, x):
        rough = (x * 3).round()
        keys = rough.masked_fill(x > 2, torch.nan)
        rows, table = (x[:, 0] * 9).long() % 7, torch.ones(7, 2)
        return (
            keys.argsort(dim=0, stable=True),
            rough.sort(dim=0, descending=True, stable=True).indices,
            table.index_add(0, rows, x),
            table.index_copy(0, rows, table[rows] * rows[:, None]),
            table.index_put([rows, rows % 2], x[:, 1], accumulate=True),
            table.scatter_reduce(0, rows[:, None].expand(-1, 2), x, "amax"),
            x.cumsum(0),
        )


def columns(*lengths):
    return [("forward", (noise(length, 2, seed=length),)) for length in lengths]


def test_sorting_and_scattering_any_length(path):
    calls = columns(5, 0, 1, 2, 3, 8, 9, 100)
    assert_exports(Ordering(), calls, path, dynamic={"forward": {"x": 0}})


def test_sorting_and_scattering_are_not_quadratic(path):
    assert '"reduction"' not in assert_exports(Ordering(), columns(20_000), path, tolerance=1e-3)
