"""Shapes and storages that change in place, under every name and at every stage."""

import copy
import io
import pickle
import time
import tracemalloc

import numpy as np
import pytest
import torch
from torch import Tensor, nn

import verglas
from tests.building.driving import assert_library_matches
from tests.export.exporting import assert_exports, noise
from tests.support import (
    STAGES,
    archive_of,
    assert_matches_torch,
    assert_same,
    at_stage,
    function_of,
    load,
    observe,
    plain,
)

pytestmark = pytest.mark.filterwarnings("ignore:An output with one or more elements was resized")
CALLS = [("forward", (noise(n, 4, seed=i),)) for i, n in enumerate((3, 5, 2, 2, 6, 1, 4))]


class Scorer(nn.Module):
    def __init__(self):
        super().__init__()
        self.head = nn.Linear(4, 1)

    def forward(self, x):
        return self.head(x).squeeze_(-1)


class Names(nn.Module):
    def forward(self, x):
        y = x + 1
        same, row, listed, named = y.contiguous(), y[0], [y, y.detach()], {"y": (y, 1)}
        before = y.dim() + y.size(0)
        same.unsqueeze_(0).swapaxes_(0, 2).squeeze_(2)
        y.t_().transpose_(0, 1).mul_(2)
        return y, row, listed[0] + 1, listed[1], named["y"][0] - 1, before, y.size(0), same is y


class NewNames(nn.Module):
    """Which operators give the very tensor that they took."""

    def forward(self, x):
        y, z = x + 1, x.sum(0)
        y.expand(y.size()).unsqueeze_(0)
        y.expand_as(y).unsqueeze_(0)
        y.transpose(1, 1).unsqueeze_(0)
        y.view(y.size()).unsqueeze_(0)
        z.flatten().unsqueeze_(0)
        return y, z


class IntoEmpty(nn.Module):
    def forward(self, x):
        joined, turned, counted = x.new_empty(0), torch.empty(0), torch.empty(0)
        torch.cat([x, -x], 1, out=joined)
        torch.add(x.t(), x.t(), out=turned)
        torch.arange(x.size(0), out=counted)
        return joined, turned.t().view(-1), counted


class GrownViews(nn.Module):
    def forward(self, x):
        y = x.clone()
        first, size = y[0], y.size(0)
        y.resize_(size + 2, 4)[size:] = 7.0
        y.add_(1)
        first.mul_(3)
        return y, first.clone()


class Regrown(nn.Module):
    def forward(self, x):
        y = x.clone()
        y.resize_(2).neg_()
        return y.resize_as_(x), x.t().clone().resize_(x.numel())


class Neighbours(nn.Module):
    """A new tensor has a storage of its own, even if it is empty."""

    def forward(self, x):
        y = x + 1
        empty = torch.empty(0)
        torch.mul(x, 2, out=y[:0].clone())
        torch.neg(x, out=empty.clone())
        return y, empty


class EmptyViews(nn.Module):
    """An empty view has a place in its storage."""

    def forward(self, x):
        y = x + 1
        torch.neg(x[0, :2], out=y[0, 1:1])
        return y


class Adopts(nn.Module):
    def forward(self, x):
        a, b, c, d = torch.ones(2), x + 1, torch.ones(1), torch.ones(3)
        old = a[:1]
        a.set_(b)
        before = b.sum()
        a.add_(1)
        c.set_(b, 1, [2, 2], [1, 1])
        return a.clone(), b.sum() - before, old, c.clone(), d.set_().numel()


class Strided(nn.Module):
    def forward(self, x):
        return (x + 1).as_strided_([2, 2], [1, 2]) * 2


class Frames(nn.Module):
    def forward(self, x):
        return (x + 1).as_strided_([2 * x.size(0) - 1, 4], [2, 1]).sum(1)


class Offset(nn.Module):
    def forward(self, x):
        return (x + 1).resize_(3).as_strided_([2], [1], 1)


class InBranches(nn.Module):
    def forward(self, x):
        a, b = x + 1, x - 1
        chosen = a if bool(x[0, 0] > 0) else b
        chosen.t_()
        if bool(x[0, 1] > 0):
            a.resize_(1, 3)
        return a.sum(0), b.sum(0)


class InLoop(nn.Module):
    def forward(self, x):
        scratch, total = torch.empty(0), torch.zeros(4)
        for i in range(x.size(0)):
            torch.mul(x[i], 2, out=scratch)
            total = total + (scratch + 1).unsqueeze_(0)[0]
        return total


class EachTurn(nn.Module):
    def forward(self, x):
        y = x + 1
        for _ in range(x.size(0)):
            y.t_()
        return y.sum(0)


class Peak(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("peak", torch.zeros(16))

    def forward(self, x):
        if self.peak.numel() != x.size(0):
            self.peak.resize_(x.size(0)).zero_()
        self.peak.copy_(torch.maximum(self.peak, x.abs().amax(1)))
        return x / self.peak.unsqueeze(1)


class Pool(nn.Module):
    """What a resize cuts off comes back in a later call."""

    def __init__(self):
        super().__init__()
        self.register_buffer("pool", torch.arange(8.0)[:2])

    def forward(self, x):
        self.pool.resize_(0)
        result = self.pool.resize_(x.size(0)).add_(x[:, 0]).clone()
        self.pool.resize_(x.size(0) // 3)
        return result


class Cache(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("rows", torch.zeros(32, 4)[:0])

    def forward(self, x):
        length = self.rows.size(0)
        self.rows.resize_(length + x.size(0), 4)[length:] = x
        return self.rows.sum(0)


class Scratch(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("scratch", torch.zeros(32)[:0])

    def forward(self, x):
        before = self.scratch.sum()
        return torch.mul(x, 2, out=self.scratch) + before


class Delay(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("last", torch.zeros(4))

    def forward(self, x):
        mixed = x + self.last.sum(0)
        self.last.set_(x.clone())
        return mixed


class Holder(nn.Module):
    def __init__(self, table):
        super().__init__()
        self.register_buffer("table", table)

    def forward(self):
        return self.table.sum(0)


class Shared(nn.Module):
    """One tensor in two modules, a list and a tuple. A view of it keeps its shape."""

    def __init__(self):
        super().__init__()
        table = torch.arange(6.0).reshape(2, 3)
        self.left, self.right = Holder(table), Holder(table)
        self.listed, self.pair, self.row = [table], (table, 1), table[1]

    def forward(self, x):
        before = self.right()
        self.left.table.t_()
        return before, self.right(), self.listed[0].size(0), self.pair[0].size(0), self.row * 1


class Unseen(Shared):
    """The method that changes the shape does not mention the other names."""

    def forward(self, x):
        self.left.table.t_()
        return x + 1

    @torch.jit.export
    def look(self):
        return self.right(), self.listed[0].size(0), self.pair[0].size(0)


class StateViews(nn.Module):
    def __init__(self):
        super().__init__()
        self.log = torch.ones(9)[:2]
        self.head = self.log[:1]

    def forward(self, x):
        length = self.log.numel()
        self.log.resize_(length + 1)[length] = x.sum()
        self.log.add_(1)
        return self.log.clone(), self.head.clone()


class AdoptsWeight(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = torch.zeros(2), torch.ones(4)

    def forward(self, x):
        self.first.add_(1)
        self.first.set_(self.second)
        return x * self.second


class Unbatched(nn.Module):
    """The batch norm would fold if the rank that was checked still held."""

    def __init__(self):
        super().__init__()
        self.conv, self.norm = nn.Conv1d(4, 4, 1), nn.BatchNorm1d(4)
        self.norm.running_mean.copy_(torch.arange(4.0))

    def forward(self, x):
        y = (x.t() @ x).view(1, 4, 4)
        y.squeeze_(0)
        z = self.conv(x.t().unsqueeze(0))
        scaled = z * 2
        scaled.squeeze_(0)
        return self.norm(self.conv(y)), scaled, z.dim()


class Items(nn.Module):
    def forward(self, x):
        rows = (x + 1).unbind(0)
        rows[0].unsqueeze_(0)
        made = [x[i] * 2 for i in range(x.size(0))]
        made[0].resize_(6).fill_(1)
        return rows[0], made[-1]


class KeptItems(nn.Module):
    """The items that a compiled loop makes must not be neighbours in one storage."""

    def __init__(self):
        super().__init__()
        self.kept = [torch.ones(6)[:4]]

    def forward(self, x):
        self.kept[0].resize_(6).fill_(1)
        last = self.kept[-1].sum()
        self.kept = [x[i] * 2 for i in range(x.size(0))]
        return last


class Channels(nn.Module):
    def forward(self, x):
        y = torch.arange(24.0)
        y.resize_([1, 2, 3, 4], memory_format=torch.channels_last)
        z = torch.arange(24.0).resize_as_(y, memory_format=torch.preserve_format)
        return y + x[0], z


class RaisesAfter(nn.Module):
    def __init__(self):
        super().__init__()
        self.table = torch.ones(2, 3)

    def forward(self, x):
        self.table.t_()
        assert x.size(0) != 2
        return self.table.sum(0)


class Restored(nn.Module):
    def __init__(self):
        super().__init__()
        self.table = torch.arange(6.0).reshape(2, 3)

    @torch.jit.export
    def __getstate__(self):
        return self.table, self.training

    @torch.jit.export
    def __setstate__(self, state: tuple[Tensor, bool]):
        self.table, self.training = state[0].t_(), state[1]

    def forward(self, x):
        return self.table.t_().sum(0)


WHOLE = [
    *(Scorer, Names, NewNames, IntoEmpty, GrownViews, Regrown, Neighbours, EmptyViews, Adopts),
    *(Strided, Frames),
    *(InBranches, InLoop, Peak, Pool, Cache, Scratch, Delay, Shared, Channels, Unbatched),
]
STATEFUL = [Peak, Pool, Cache, Scratch, Delay, Shared, StateViews, AdoptsWeight, KeptItems]
DYNAMIC = {"forward": {0: [0]}}


def made(cls):
    torch.manual_seed(0)
    return cls().eval()


@pytest.mark.parametrize(
    "cls", dict.fromkeys([*WHOLE, *STATEFUL, Offset, EachTurn, Items, RaisesAfter, Restored])
)
def test_every_stage(cls, tmp_path):
    assert_matches_torch(made(cls), CALLS, STAGES, tmp_path)


def test_names_that_a_method_does_not_mention(tmp_path):
    assert_matches_torch(made(Unseen), [CALLS[0], ("look", ())] * 3, STAGES, tmp_path)


@pytest.mark.parametrize("cls", WHOLE)
def test_compiles_whole_and_once_for_all_sizes(cls):
    archive = archive_of(made(cls))
    options = {"inputs": {"forward": plain(CALLS[0][1])}, "dynamic": DYNAMIC}
    model = verglas.load(io.BytesIO(archive))
    model = verglas.compile(model, "numpy", require_full_compilation=True, **options)
    before = model.explain().compilations
    assert_same(observe(model, CALLS), observe(torch.jit.load(io.BytesIO(archive)), CALLS))
    assert model.explain().compilations == before


@pytest.mark.parametrize("cls", WHOLE)
def test_exports(cls, tmp_path):
    assert_exports(made(cls), CALLS, tmp_path / "model.mlir", dynamic=DYNAMIC)


@pytest.mark.parametrize("cls", [Scorer, IntoEmpty, Peak, Pool, Cache, Scratch])
def test_builds(cls, tmp_path):
    assert_library_matches(made(cls), CALLS, tmp_path, DYNAMIC)


def saved(name):
    def reopen(model, folder):
        model.save(folder / name)
        return verglas.load(folder / name)

    return reopen


@pytest.mark.parametrize("stage", ["load", "numpy"])
@pytest.mark.parametrize("cls", STATEFUL)
def test_state_survives_copying_and_saving(cls, stage, tmp_path):
    archive = archive_of(made(cls))
    model, got = at_stage(verglas.load(io.BytesIO(archive)), stage), []
    ways = [
        *(saved("model.mlir"), saved("model.safetensors"), lambda x, _: copy.deepcopy(x)),
        *(lambda x, _: pickle.loads(pickle.dumps(x)), lambda x, _: copy.deepcopy(x)),
        *(lambda x, _: verglas.freeze(x) if stage == "load" else x, lambda x, _: x),
    ]
    for call, way in zip(CALLS, ways, strict=True):
        got += observe(model, [call])
        model = way(model, tmp_path)
    assert_same(got, observe(torch.jit.load(io.BytesIO(archive)), CALLS))


@pytest.mark.parametrize("stage", STAGES)
@pytest.mark.parametrize("cls", [Cache, Scratch, StateViews])
def test_a_loaded_storage_grows_as_it_did_before_saving(cls, stage, tmp_path):
    """torch itself refuses once it has loaded the model."""
    module = made(cls)
    for name, buffer in [*module.named_buffers()]:
        setattr(module, name, buffer.clone())
    if cls is StateViews:
        module.log = module.log.clone()
        module.head = module.log[:1]
    got = observe(at_stage(load(module), stage, tmp_path), CALLS)
    assert_same(got, observe(torch.jit.script(module), CALLS))


class Changes(nn.Module):
    def forward(self, x: Tensor, out: Tensor):
        return torch.add(x.squeeze_(0), 1, out=out)


@pytest.mark.parametrize("stage", ["load", "numpy", "native"])
def test_only_the_callers_own_arrays_are_refused(stage):
    model, out = at_stage(load(Changes()), stage), np.zeros(3, np.float32)
    assert model(np.ones(3, np.float32), out) is out and out.tolist() == [2, 2, 2]
    for shapes in ([(1, 3), (3,)], [(3,), (0,)], [(3,), (4,)]):
        with pytest.raises(verglas.UnsupportedError, match="an array that the caller passed"):
            model(*(np.zeros(shape, np.float32) for shape in shapes))


def grows(n: int):
    y = torch.zeros(0, 256)
    for i in range(n):
        y.resize_(i + 1, 256)[i] = 1.0
    return y.sum()


def test_a_storage_that_keeps_growing_is_not_kept_in_every_size():
    model = load(grows)
    model(1)
    tracemalloc.start()
    try:
        assert model(300) == 300 * 256
        assert tracemalloc.get_traced_memory()[1] < 10 * 300 * 1024
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("stage", ["load", "numpy", "native"])
def test_a_view_beyond_its_tensor_is_refused_at_any_size(stage):
    model = at_stage(load(Strided()), stage)
    for rows in (2, 3, 4):
        model(np.ones((rows, 1), np.float32).repeat(2, 1))
    with pytest.raises(verglas.UnsupportedError, match="within the elements"):
        model(np.ones((1, 2), np.float32))


class TracedScratch(nn.Module):
    """Tracing makes a constant of an attribute that is no buffer."""

    def __init__(self):
        super().__init__()
        self.scratch, self.scale = torch.zeros(32), torch.arange(4.0)

    def forward(self, x):
        before = self.scratch.sum()
        return torch.mul(x, self.scale, out=self.scratch) + before


class TracedLiteral(nn.Module):
    """Once torch has frozen it, the literal gains an axis on each call."""

    def forward(self, x):
        return torch.tensor([1.0, 2, 3, 4]).unsqueeze_(0) * x


@pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning")
@pytest.mark.parametrize("cls", [TracedScratch, TracedLiteral])
def test_constants_of_a_trace(cls, tmp_path):
    traced = torch.jit.trace(made(cls), CALLS[0][1], check_trace=False)
    module = torch.jit.freeze(traced) if cls is TracedLiteral else traced
    assert_matches_torch(module, CALLS, STAGES, tmp_path)
    model = load(module)
    got = observe(model, CALLS[:2]) + observe(saved("model.mlir")(model, tmp_path), CALLS[2:])
    assert_same(got, observe(torch.jit.load(io.BytesIO(archive_of(module))), CALLS))


class Defaulted(nn.Module):
    def forward(self, x, scratch: Tensor = torch.arange(40.0)):  # noqa: B008
        before = scratch.sum(), scratch.size()
        return before, torch.add(x, 1, out=scratch).sum(0)


class DefaultedInside(nn.Module):
    def grown(self, y: Tensor | None = torch.ones(2)):  # noqa: B008
        assert y is not None
        return y.unsqueeze_(0).dim()

    def forward(self, x, pair: tuple[Tensor, int] = (torch.ones(2, 3), 1)):
        return x.sum() + pair[0].t_().size(pair[1]), self.grown(), self.grown(x + 1)


@pytest.mark.parametrize("cls", [Defaulted, DefaultedInside])
def test_a_default_keeps_its_new_shape_from_call_to_call(cls, tmp_path):
    given = torch.zeros(3, 4) if cls is Defaulted else (torch.ones(1, 1), 0)
    calls = [*CALLS[:2], ("forward", (noise(3, 4), given)), *CALLS[2:]]
    assert_matches_torch(cls(), calls, STAGES, tmp_path)
    archive = archive_of(cls())
    model = verglas.load(io.BytesIO(archive))
    got = observe(model, CALLS[:3]) + observe(saved("model.mlir")(model, tmp_path), CALLS[3:])
    assert_same(got, observe(torch.jit.load(io.BytesIO(archive)), CALLS))


def with_constant(value, body):
    """An archive whose `forward` has a constant `held`, as freezing leaves of an attribute."""
    graph = function_of(f"def forward(x, held: {value[0]}):\n  {body}\n").graph
    with graph.insert_point_guard(next(iter(graph.nodes()))):
        list(graph.inputs())[1].replaceAllUsesWith(graph.insertConstant(value[1]))
    graph.eraseInput(1)
    return torch._C._create_function_from_graph("forward", graph)


@pytest.mark.parametrize(
    ("value", "item"),
    [
        (("List[Tensor]", [torch.ones(2, 3), torch.ones(1)]), "0"),
        (("Tuple[Tensor, Tensor]", (torch.ones(2, 3), torch.ones(1))), "0"),
        (("Dict[str, Tensor]", {"a": torch.ones(2, 3)}), "'a'"),
    ],
    ids=["list", "tuple", "dict"],
)
def test_a_tensor_in_a_constant_container(value, item, tmp_path):
    function = with_constant(value, f"return held[{item}].t_().size(), held[{item}].sum(0) + 1")
    assert_matches_torch(function, CALLS[:3], STAGES, tmp_path)


@pytest.mark.parametrize(
    "change",
    [
        *("z.resize_([3]).mul_(2)", "c.resize_([3]).mul_(2)", "c.resize_([0]).resize_([2])"),
        *("z.resize_([40])[1:].fill_(z[0])", "c.resize_([40])[1:].fill_(z[0, 0])"),
        *("torch.mul(whole[0], whole[0], out=z)", "z[1:].imag.resize_([3]).add_(1)"),
        *("part.resize_([6]).add_(1)", "part.conj().resize_([6]).add_(1)"),
        *("c.real.resize_([3]).add_(1)", "c.imag.resize_([3]).add_(1)", "part.imag.resize_([9])"),
        *("c.imag.resize_([0]).resize_([5])[1:].resize_([6])", "c.conj().imag.resize_([3])"),
        *("c.imag.resize_([90])[1:].fill_(2)", "torch.neg(x[0], out=part.imag)"),
        "torch.tensor([c.imag.resize_([3]).is_neg(), c.real.resize_([3]).is_neg()])",
    ],
)
def test_with_a_conjugate_view(change):
    source = f"""def forward(x):
    z, whole = torch.complex(x, x + 1), torch.complex(x, x * 2)
    c, part = z.conj(), whole[0, 1:3].conj()
    held = {change}
    z.mul_(3)
    whole.mul_(5)
    return z + 0, c + 0, whole + 0, part + 0, held + 0
"""
    assert_matches_torch(function_of(source), CALLS[:3], ("load", "freeze", "numpy"))


@pytest.mark.parametrize(
    ("dtype", "source"),
    [
        *(("int32", "whole[1:]"), ("uint8", "whole"), ("int64", "whole")),
        *(("int32", "torch.zeros(2)"), ("int64", "torch.complex(whole, x).conj()")),
    ],
)
def test_a_storage_of_another_dtype(dtype, source, tmp_path):
    text = f"""def forward(x):
    whole = x * 2
    source, y = {source}, torch.zeros(1, dtype=torch.{dtype})
    y.set_(source, 1, [1], [1]).bitwise_xor_(64)
    before = y.clone()
    source.mul_(3)
    return before, y, source.clone(), whole, y.set_(source, 0, [90], [1]).fill_(0), source.clone()
"""
    assert_matches_torch(function_of(text), CALLS[:3], STAGES, tmp_path, tolerance=0)


@pytest.mark.parametrize("source", ["(x * 2)[1:]", "torch.complex(x, x)[1:].conj()"])
def test_elements_of_another_size_need_the_storage_offset(source):
    text = f"def forward(x):\n  return x.byte().set_({source}, 0, [1], [1])\n"
    with pytest.raises(verglas.UnsupportedError, match="starts in its storage"):
        load(function_of(text))(noise(3, 4).numpy())


@pytest.mark.parametrize("stage", STAGES)
def test_a_constant_of_written_ir_is_state(stage, tmp_path):
    text = """
    script.storage @c = dense<f32[2] = [1.0, 2.0]>
    func.func @forward(%x: !script.tensor) -> !script.tensor {
      %c = script.constant @c : !script.tensor
      %same = aten.contiguous(%c) : !script.tensor
      %zero = script.constant 0 : i64
      %0 = aten.unsqueeze_(%same, %zero) : !script.tensor
      %1 = aten.mul(%0, %x) : !script.tensor
      return %1 : !script.tensor
    }"""
    model = at_stage(verglas.load(io.BytesIO(text.encode())), stage, tmp_path)
    for expected in ([[1, 2]], [[[1, 2]]], [[[[1, 2]]]]):
        assert model.forward(np.ones(2, np.float32)).tolist() == expected
        model = saved("again.mlir")(model, tmp_path)


class Worded(nn.Module):
    def __init__(self, size):
        super().__init__()
        self.numbers = {f"w{i}": i for i in range(size)}

    def forward(self, x, words: list[str]):
        y = x + 1
        y.squeeze_(0)
        return y * sum([int(word in self.numbers) for word in words])


def test_a_table_is_not_searched_for_tensors_that_have_moved():
    def seconds(model):
        start = time.process_time()
        model(np.ones((1, 2), np.float32), ["w1"] * 200)
        return time.process_time() - start

    small, large = (min(map(seconds, [load(Worded(n))] * 5)) for n in (2, 10_000))
    assert large < 10 * small + 0.01
