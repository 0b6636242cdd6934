"""After `compile(inputs=...)`, a call that fits never compiles, whatever came before it."""

import copy
import pickle

import numpy as np
import pytest
import torch
from torch import nn

import verglas
from tests.support import assert_same, load
from tests.test_silero import ARCHIVE


def noise(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


class Pair:
    """A compiled module beside its source, which is the reference."""

    def __init__(self, module, inputs, dynamic=None, backend="numpy", **options):
        self.model = load(module) if isinstance(module, nn.Module) else module
        options = {"inputs": inputs, "dynamic": dynamic, "min_block_size": 1, **options}
        self.fast = verglas.compile(self.model, backend, **options)

    def counts(self):
        report = self.fast.explain()
        return np.array([report.compilations, sum(x.interpreted for x in report.segments)])

    def call(self, *arguments, method="forward"):
        """Gives how many versions it made, and how many segments it interpreted."""
        before = self.counts()
        assert_same(self.fast[method](*arguments), self.model[method](*arguments))
        return tuple(self.counts() - before)

    def fail(self, *arguments, method="forward"):
        before = self.counts()
        for module in (self.model, self.fast):
            with pytest.raises(verglas.ProgramError):
                module[method](*arguments)
        return tuple(self.counts() - before)

    def set(self, name, value):
        before = self.counts()
        for module in (self.model, self.fast):
            setattr(module, name, copy.deepcopy(value))
        return tuple(self.counts() - before)


COMPILED, INTERPRETED = (0, 0), (0, 1)
REQUIRED = {"require_full_compilation": True}
FIRST = np.array([1])


class Torn(nn.Module):
    last: torch.Tensor | None

    def __init__(self):
        super().__init__()
        self.count, self.last, self.window = 0, None, torch.zeros(2)

    def forward(self, x, index):
        self.count += 1
        self.window = torch.cat([self.window, x])
        y, last = x[index] * self.count + self.window.sum(), self.last
        self.last, self.window = y, self.window[3:] * 1
        return y if last is None else y + last

    @torch.jit.export
    def peek(self):
        last = self.last
        assert last is not None
        return last * 2


@pytest.mark.parametrize("backend", ["numpy", "native"])
@pytest.mark.parametrize("options", [{}, REQUIRED])
def test_the_states_that_failed_calls_leave_have_code(backend, options):
    x = noise(3)
    pair = Pair(Torn(), {"forward": (x, FIRST), "peek": ()}, None, backend, **options)
    assert pair.fail(method="peek") == COMPILED
    for _ in range(3):
        assert [pair.fail(x, FIRST + 5) for _ in range(2)] == [COMPILED] * 2
        assert [pair.call(x, FIRST) for _ in range(2)] == [COMPILED] * 2
        assert pair.call(method="peek") == COMPILED


def test_failed_calls_do_not_make_the_usual_code_general():
    pair = Pair(Torn(), {"forward": (noise(3), FIRST)})
    for _ in range(3):
        pair.call(noise(3), FIRST)
    (segment,) = pair.fast._program.code.segments.values()
    usual = [one.function for one in segment.compiled if not one.is_rare]
    assert len(usual) == 2 and all("f32[2]" in str(x.function_type) for x in usual)


def test_a_state_beyond_the_budget_is_interpreted_and_reported(monkeypatch):
    monkeypatch.setattr("verglas.ahead._OPS_FOR_FAILURES", 0)
    pair = Pair(Torn(), {"forward": (noise(3), FIRST)})
    pair.fail(noise(3), FIRST + 5)
    assert [pair.call(noise(3), FIRST) for _ in range(3)] == [INTERPRETED] * 3
    assert "interpreted 3 times (no code that was compiled at once" in pair.fast.explain()


def test_a_state_beyond_the_budget_is_refused_if_it_must_be_compiled(monkeypatch):
    monkeypatch.setattr("verglas.ahead._OPS_IF_REQUIRED", 0)
    pair = Pair(Torn(), {"forward": (noise(3), FIRST)}, **REQUIRED)
    pair.fail(noise(3), FIRST + 5)
    with pytest.raises(verglas.UnsupportedError, match="no code that was compiled at once"):
        pair.fast(noise(3), FIRST)
    assert pair.fast.count == 1


def test_a_bad_call_of_another_kind_does_not_lock_out_those_that_fit(monkeypatch):
    monkeypatch.setattr("verglas.ahead._OPS_FOR_FAILURES", 0)
    pair = Pair(Torn(), {"forward": (noise(3), FIRST)}, **REQUIRED)
    pair.fail(noise(3), noise(1))
    assert pair.call(noise(3), FIRST) == COMPILED


def test_silero_after_bad_calls_and_in_any_order():
    x = noise(2, 512) / 9
    inputs, dynamic = {"forward": (x, 16000), "reset_states": ()}, {"forward": {"x": [0]}}
    pair = Pair(verglas.load(ARCHIVE), inputs, dynamic, **REQUIRED)
    for batch in (1, 3, 3, 1):
        pair.fail(noise(batch, 700), 16000)
        audio = noise(batch, 1024) / 9
        assert pair.call(audio[:, :512], 16000) == COMPILED
        assert pair.call(method="reset_states") == COMPILED
        assert pair.call(audio[:, 512:], 16000) == COMPILED


class Log(nn.Module):
    items: list[torch.Tensor]
    sizes: list[int]

    def __init__(self, use):
        super().__init__()
        self.items, self.sizes, self.use = [], [], use

    def forward(self, x):
        self.items.append(x * 2)
        self.sizes.append(len(x))
        y = x.relu().sum(0)
        if self.use == "far index" and len(self.items) > 9:
            y = y + self.items[-7].sum(0) * self.items[5].sum(0)
        elif self.use == "slice":
            y = y + torch.cat(self.items[-6:]).sum(0)
        elif self.use == "window":
            self.items = self.items[-7:]
            y = y + self.items[0].sum(0)
        elif self.use == "sum":
            y = y * sum(self.sizes)
        elif self.use == "cat":
            y = y + torch.cat(self.items).sum(0)
        return y.tanh() + 1


@pytest.mark.parametrize("use", ["far index", "slice", "window", "sum", "cat"])
def test_long_lists(use):
    pair = Pair(Log(use), {"forward": (noise(4, 3),)}, {"forward": {"x": [0]}})
    assert {pair.call(noise(n % 5, 3, seed=n)) for n in range(1, 90)} == {COMPILED}


class Mixer(nn.Module):
    bias: torch.Tensor | None

    def __init__(self):
        super().__init__()
        self.gain, self.steps, self.is_on, self.mode = 1.0, 1, True, "tanh"
        self.bias, self.calls, self.shift = None, 0, 0.0

    def forward(self, x):
        self.calls += 1
        bias, y = self.bias, x * self.gain + self.calls + self.shift
        for _ in range(self.steps):
            y = y.tanh() if self.mode == "tanh" else y.relu()
        y = torch.cumsum(y if bias is None else y + bias, 0)
        return (y * 2).sin() if self.is_on else y

    @torch.jit.export
    def set_shift(self, shift: float):
        self.shift = shift


SPLITS = pytest.mark.parametrize("split", [[], ["aten::cumsum"]])
SETTABLE = ["gain", "steps", "is_on", "mode", "bias"]


@SPLITS
def test_setting_a_preserved_number_compiles_nothing(split):
    pair = Pair(Mixer(), {"forward": (noise(3),)}, preserve=SETTABLE, fallback_ops=split)
    for name, value in [("gain", 0.5), ("steps", 3), ("is_on", False), ("gain", -7.0)]:
        assert (pair.set(name, value), pair.call(noise(3))) == (COMPILED, COMPILED)


@SPLITS
def test_any_other_write_compiles_instead_of_the_next_call(split):
    pair = Pair(Mixer(), {"forward": (noise(3),)}, preserve=SETTABLE, fallback_ops=split)
    writes = [("bias", noise(3)), ("mode", "relu"), ("bias", noise(2, 3)), ("bias", None)]
    for name, value in [*writes, ("calls", -9), ("steps", -1)]:
        pair.set(name, value)
        assert [pair.call(noise(3)) for _ in range(2)] == [COMPILED] * 2, name


@SPLITS
@pytest.mark.parametrize("others", [{}, {"set_shift": (0.0,)}])
@pytest.mark.parametrize("least", [None, 1])
def test_a_call_that_does_not_fit_compiles_for_the_state_that_it_leaves(split, others, least):
    inputs = {"forward": (noise(3),), **others}
    pair = Pair(Mixer(), inputs, fallback_ops=split, min_block_size=least)
    for shift in (0.0, 1.0, 2.0, 3.0, 4.0):
        pair.call(shift, method="set_shift")
        assert pair.call(noise(3)) == COMPILED


class Reader(nn.Module):
    def forward(self, x, y):
        return (x.unsqueeze(0)[0] * 2 + y.reshape(x.shape)).relu().sum(-1)


def read_only(x):
    x.flags.writeable = False
    return x


def unaligned(x):
    return np.frombuffer(b"\0" + x.tobytes(), x.dtype, offset=1).reshape(x.shape)


@pytest.mark.parametrize("backend", ["numpy", "native"])
@pytest.mark.parametrize("dynamic", [None, {"forward": {"x": [1], "y": [1]}}])
def test_arguments_with_gaps_run_compiled(backend, dynamic):
    x = noise(1, 2, 3, 4)
    pair = Pair(Reader(), {"forward": (x, x)}, dynamic, backend, **REQUIRED)
    wide = noise(1, 4, 3, 8, seed=1)
    others = [x, x[0][None], wide[:, :2, :, :4], wide[:, ::2, :, ::2], x[..., ::-1], unaligned(x)]
    for other in (*others, read_only(x.copy())):
        assert (pair.call(other, x), pair.call(other, other)) == (COMPILED, COMPILED)


def test_an_example_with_gaps_stands_for_any():
    x = noise(3, 8)
    pair = Pair(Writer(), {"forward": (x[:, :4], x[:, 4:])})
    for wide in (noise(3, 4), noise(3, 9)):
        before = pair.counts()
        assert_same(pair.fast(wide[:, :4], x[:, 4:]), x[:, 4:] * 2)
        assert tuple(pair.counts() - before) == COMPILED


def test_another_order_in_memory_does_not_fit_and_so_gets_code():
    x = noise(3, 4)
    pair = Pair(Reader(), {"forward": (x, x)})
    assert [pair.call(np.asfortranarray(x), x) for _ in range(2)] == [(1, 0), COMPILED]


def test_a_stretched_size_does_not_fit_and_so_gets_code():
    pair = Pair(Writer(), {"forward": (noise(3), noise(3))}, {"forward": {"x": [0], "y": [0]}})
    assert [pair.call(noise(n), noise(1)) for n in (1, 4, 5)] == [COMPILED, (1, 0), COMPILED]


class Writer(nn.Module):
    def forward(self, x, y):
        x.zero_()
        return x + y * 2


class Strides(nn.Module):
    def __init__(self, use):
        super().__init__()
        self.use, self.kept, self.total = use, torch.zeros(3, 4), torch.zeros(3, 8)

    def forward(self, x):
        y = self.kept + 1
        if self.use == "asked":
            y = y + int(x.is_contiguous())
        elif self.use == "written":
            x[1:].reshape(-1).add_(1)
        elif self.use == "kept":
            self.kept = x[:]
        elif self.use == "viewed":
            y = y + x.view(-1).sum()
        self.total.add_(1)
        return y + x


@pytest.mark.parametrize("use", ["asked", "written", "kept"])
def test_no_copy_stands_in_where_the_model_could_tell(use):
    pair, ours, theirs = Pair(Strides(use), {"forward": (noise(3, 4),)}), noise(3, 8), noise(3, 8)
    before = pair.counts()
    for _ in range(2):
        assert_same(pair.fast(ours[:, :4]), pair.model(theirs[:, :4]))
        assert_same(ours, theirs)
        ours += 1
        theirs += 1
    assert tuple(pair.counts() - before) == (0, 2)


def test_a_view_of_gaps_still_raises():
    pair = Pair(Strides("viewed"), {"forward": (noise(3, 4),)}, **REQUIRED)
    assert pair.fail(noise(3, 8)[:, :4]) == COMPILED


def test_arguments_that_alias_what_is_written_are_interpreted():
    pair = Pair(Strides("read"), {"forward": (noise(3, 4),)})
    before = pair.counts()
    assert_same(pair.fast(pair.fast.total[:, :4]), pair.model(pair.model.total[:, :4]))
    assert tuple(pair.counts() - before) == INTERPRETED
    pair, x = Pair(Writer(), {"forward": (noise(3), noise(3))}), noise(3)
    assert pair.call(x, x) == INTERPRETED
    assert pair.fail(read_only(noise(3)), x) == COMPILED


class Identity(nn.Module):
    def forward(self, x, y: torch.Tensor | None):
        return x * 2 if x.contiguous() is x or y is None else x - y


def test_an_argument_is_not_copied_if_its_identity_shows():
    x, wide = noise(3, 4), noise(3, 8)
    pair = Pair(Identity(), {"forward": (x, noise(3, 4))})
    assert pair.call(wide[:, :4], x) == INTERPRETED
    assert pair.call(x, wide[:, :4]) == COMPILED


class Attention(nn.Module):
    def __init__(self):
        super().__init__()
        self.inner = nn.MultiheadAttention(8, 2)

    def forward(self, query, key, value):
        return self.inner(query, key, value)[0]


@pytest.mark.parametrize("example", ["xxx", "xyy", "xyz"])
def test_attention_has_code_for_the_arrays_that_its_example_repeats(example):
    def arguments(names, length):
        arrays = {name: noise(length, 2, 8, seed=ord(name)) for name in names}
        return tuple(arrays[name] for name in names)

    dynamic = {"forward": {position: [0] for position in range(3)}}
    pair = Pair(Attention().eval(), {"forward": arguments(example, 3)}, dynamic, **REQUIRED)
    assert {pair.call(*arguments(example, n)) for n in (3, 1, 2, 17)} == {COMPILED}
    for other in ("xxx", "xyy", "xyz"):
        pair.call(*arguments(other, 5))
        assert pair.call(*arguments(other, 5)) == COMPILED


@pytest.mark.parametrize("is_example", [False, True])
def test_an_axis_that_is_broadcast_in_only_the_example_or_the_call_gets_code(is_example):
    masks = [noise(3, 4), np.broadcast_to(noise(4), (3, 4))]
    pair = Pair(Reader(), {"forward": (noise(3, 4), masks[is_example])})
    assert pair.call(noise(3, 4), masks[is_example]) == COMPILED
    assert [pair.call(noise(3, 4), masks[not is_example]) for _ in range(2)] == [(1, 0), COMPILED]


class Window(nn.Module):
    keys: torch.Tensor | None

    def __init__(self, limit, axis):
        super().__init__()
        self.keys, self.limit, self.axis = None, limit, axis

    def forward(self, x):
        keys = self.keys
        keys = x * 2 if keys is None else torch.cat([keys, x * 2], self.axis)
        if keys.size(self.axis) > self.limit:
            keys = keys.narrow(self.axis, -12, 12)
        self.keys = keys
        return keys.tanh().sum(self.axis)


@pytest.mark.parametrize("backend", ["numpy", "native"])
@pytest.mark.parametrize(("limit", "axis"), [(12, 1), (20, 1), (12, 2)])
def test_a_cache_that_is_cut_only_when_it_is_longer_than_the_example(backend, limit, axis):
    def keys(length):
        return np.moveaxis(noise(length, 2, 4, seed=length), 0, axis).copy()

    dynamic = {"forward": {"x": [0, axis]}}
    pair = Pair(Window(limit, axis), {"forward": (keys(3),)}, dynamic, backend, **REQUIRED)
    assert {pair.call(keys(n)) for n in (3, 1, 8, 1, 9, 1, 1, 0, 30, 2, 1)} == {COMPILED}


class Calibrating(nn.Module):
    level: torch.Tensor | None

    def __init__(self, step):
        super().__init__()
        self.level, self.seen, self.step = None, 0, step

    def forward(self, x):
        self.seen += self.step
        if self.level is None and self.seen >= 90:
            print("calibrated")
            self.level = x.abs()
        level = self.level
        return x.tanh() * 2 if level is None else (x - level).tanh()

    @torch.jit.export
    def reset(self):
        self.level, self.seen = None, 0


@pytest.mark.parametrize("step", [1, 7])
def test_a_partitioned_method_has_code_for_after_its_warm_up(step):
    pair = Pair(Calibrating(step), {"forward": (noise(3),), "reset": ()})
    assert {pair.call(noise(3, seed=i)) for i in range(100)} == {COMPILED}


class Gated(nn.Module):
    def forward(self, x):
        if bool(x.abs().mean() < 1e-3):
            print("silence")
            return (x + 1).tanh() * 2
        print("sound")
        return (x * 3).sin() + 1


@pytest.mark.parametrize("gain", [0, 1])
def test_a_partitioned_method_has_code_for_silence_and_for_sound(gain):
    pair = Pair(Gated(), {"forward": (noise(3) * gain,)}, {"forward": {"x": [0]}})
    assert {pair.call(noise(n) * other) for other in (0, 1, 5) for n in (1, 3, 17)} == {COMPILED}


class Pinned(nn.Module):
    def forward(self, x):
        return (x * 2 + len(str(len(x)))).relu().tanh()


def test_a_size_whose_exact_value_is_needed():
    pair = Pair(Pinned(), {"forward": (noise(4),)}, {"forward": {"x": [0]}})
    assert {pair.call(noise(n)) for n in range(20)} == {COMPILED}


class Swapper(nn.Module):
    active: torch.Tensor | None
    spare: torch.Tensor | None

    def __init__(self):
        super().__init__()
        self.active, self.spare = None, torch.ones(3)

    def forward(self, x):
        active = self.active
        return torch.cumsum(x * 2 if active is None else x + active, 0).relu()

    @torch.jit.export
    def swap(self):
        self.active, self.spare = self.spare, self.active


@SPLITS
def test_a_compiled_method_without_a_result(split):
    pair = Pair(Swapper(), {"forward": (noise(3),), "swap": ()}, fallback_ops=split)
    assert (pair.fast._program.preparation.explorer is None) == bool(split)
    for _ in range(3):
        assert (pair.call(method="swap"), pair.call(noise(3))) == (COMPILED, COMPILED)


class Windows(nn.Module):
    def __init__(self):
        super().__init__()
        tape = torch.arange(8.0)
        self.early, self.late = tape[1:5], tape[3:7]

    def forward(self, x):
        self.early.add_(x)
        return (self.late * 2).tanh()


def test_only_the_write_to_state_that_overlaps_is_interpreted():
    pair = Pair(Windows(), {"forward": (noise(4),)})
    assert [pair.call(noise(4)) for _ in range(4)] == [COMPILED] * 4
    assert "aten::add_" in [step.op for step in pair.fast.explain().fallbacks]


class Reshaper(nn.Module):
    def forward(self, x):
        turned = (x.transpose(0, 1) * 2).reshape(-1, 4).add_(1)
        padded = nn.functional.pad(x, [0, 0, 0, -x.size(1) % 4])
        return turned, x.squeeze() * 2, padded[:, ::2].cumsum(1), x[x > 0], x[:, 1:].flip(1)


@pytest.mark.parametrize("is_ahead", [False, True])
def test_a_size_that_varies_may_be_zero_or_one(is_ahead):
    examples = ({"forward": (noise(2, 6, 4),)}, {"forward": {"x": [0, 1]}})
    pair = Pair(Reshaper(), *(examples if is_ahead else (None, None)), **REQUIRED)
    for shape in [] if is_ahead else [(2, 6), (3, 8)]:
        pair.call(noise(*shape, 4))
    for shape in [(4, 5), (1, 7), (3, 1), (1, 1), (0, 5), (2, 0), (0, 0), (7, 33)]:
        assert pair.call(noise(*shape, 4)) == COMPILED, shape


class Picker(nn.Module):
    def forward(self, x):
        rows = (x * 2).relu().nonzero()
        return (rows * 3 + 1).sum(1) * int(rows.sum())


def test_sizes_and_numbers_that_the_interpreter_finds_in_the_data():
    split = ["aten::nonzero", "aten::Int"]
    pair = Pair(Picker(), {"forward": (np.zeros(9, np.float32),)}, fallback_ops=split)
    assert {pair.call(noise(9, seed=seed)) for seed in range(9)} == {COMPILED}


@pytest.mark.parametrize("how", ["deepcopy", "pickle", "save"])
def test_copies(how, tmp_path):
    inputs = {"forward": (noise(3), FIRST)}
    pair = Pair(Torn(), inputs)
    if how == "save":
        pair.fast.save(tmp_path / "torn.mlir")
        pair.fast = verglas.compile(verglas.load(tmp_path / "torn.mlir"), "numpy", inputs=inputs)
    else:
        pair.fast = (
            pickle.loads(pickle.dumps(pair.fast)) if how == "pickle" else copy.deepcopy(pair.fast)
        )
    pair.fail(noise(3), FIRST + 5)
    assert [pair.call(noise(3), FIRST) for _ in range(3)] == [COMPILED] * 3
    assert pair.call(noise(6)[::2], FIRST) == COMPILED
