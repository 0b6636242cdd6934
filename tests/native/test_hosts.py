"""What both hosts of a lowered function accept and miss, and what they leave behind."""

import gc
import sys
import tracemalloc

import numpy as np
import pytest
import torch

import verglas
from tests.native.graphs import Graph
from tests.native.hosting import lowered
from tests.support import load
from verglas.dialects import lin
from verglas.lowering import boundary as b
from verglas.operators import primitives as p
from verglas.runtime.hosting import Miss, Workspace
from verglas.runtime.native.version import NativeVersion
from verglas.runtime.numpy_version import NumpyVersion

HOSTS = {"native": lambda x: NativeVersion(x, 1), "numpy": NumpyVersion}


@pytest.fixture(params=HOSTS)
def host(request):
    return request.param


def matrix():
    return np.arange(12, dtype=np.float32).reshape(3, 4)


def read_only(array):
    array.flags.writeable = False
    return array


def unaligned():
    return np.zeros(49, np.uint8)[1:].view(np.float32).reshape(3, 4)


def accumulator(host, expected=None, fitting=None):
    """Adds its second argument to its first. A third must be as `expected`, as `fitting` is."""
    graph = Graph()
    total, x = graph.argument((3, 4)), graph.argument((3, 4))
    function = graph.kernel(graph.map("add", total, x))
    function.attributes[lin.OVERWRITES] = lin.IntsAttr((0,))
    hosted, workspace = lowered(function), Workspace()
    hosted.boundary.expected |= {b.Argument(2): expected} if expected else {}
    bound = HOSTS[host](hosted).bind(None, workspace)
    workspace.first_result([bound], (matrix(), matrix(), fitting))
    return bound


UNFIT = {
    "dtype": lambda: matrix().astype(np.int32),
    "byte order": lambda: matrix().astype(">f4"),
    "lower rank": lambda: matrix().ravel(),
    "higher rank": lambda: matrix()[..., None],
    "size": lambda: matrix()[:2],
    "columns first": lambda: np.asfortranarray(matrix()),
    "reversed": lambda: matrix()[::-1],
    "gaps": lambda: np.zeros((3, 8), np.float32)[:, :4],
    "repeated": lambda: np.lib.stride_tricks.as_strided(matrix(), (3, 4), (0, 4)),
    "subclass": lambda: matrix().view(np.recarray),
    "list": lambda: matrix().tolist(),
    "scalar": lambda: np.float32(1),
    "none": lambda: None,
}


def test_another_kind_of_tensor_misses(host):
    run = accumulator(host)
    for name, make in UNFIT.items():
        total = matrix()
        assert run(total, make()) is Miss.UNFIT, name
        assert run(make(), total) is Miss.UNFIT, name
        np.testing.assert_array_equal(total, matrix())
    assert run(total, matrix()) == ()
    np.testing.assert_array_equal(total, 2 * matrix())


def test_native_code_misses_an_unaligned_tensor():
    run = accumulator("native")
    assert run(matrix(), unaligned()) is Miss.UNFIT
    assert run(unaligned(), matrix()) is Miss.UNFIT


def test_only_what_is_written_must_be_writable(host):
    run = accumulator(host)
    assert run(read_only(matrix()), matrix()) is Miss.UNFIT
    assert run(matrix(), read_only(matrix())) == ()


@pytest.mark.parametrize("shift", [-12, -11, 0, 11, 12])
def test_what_is_written_must_overlap_nothing(host, shift):
    memory = np.ones(36, np.float32)
    total, x = (memory[start : start + 12].reshape(3, 4) for start in (12, 12 + shift))
    is_apart = abs(shift) == 12
    assert (accumulator(host)(total, x) is not Miss.UNFIT) == is_apart
    assert memory.sum() == 36 + 12 * is_apart


@pytest.mark.parametrize(
    ("expected", "fitting", "unfit"),
    [
        (b.AnyContainer(list, (0, 1)), [1, 2], [(1, 2), [1], [1, 2, 3], {0: 1, 1: 2}, None]),
        (b.AnyContainer(tuple, ()), (), [[], (1,), ""]),
        (b.AnyContainer(dict, ("a", "b")), {"a": 1, "b": 2}, [{"b": 1, "a": 2}, {"a": 1}, "ab"]),
        (b.AnyList(1), [1, 2], [[], (1,)]),
        (b.AnyNumber(int), 1, [True, 1.0, np.int64(1)]),
        (b.Exactly(1), 1, [True, 1.0, 2, 2**70]),
        (b.Exactly(0.0), 0.0, [-0.0, 0, np.nan]),
        (b.Exactly("a"), "a", ["b", b"a"]),
    ],
    ids=str,
)
def test_containers_and_numbers_must_be_as_expected(host, expected, fitting, unfit):
    run = accumulator(host, expected, fitting)
    assert [x for x in unfit if run(matrix(), matrix(), x) is not Miss.UNFIT] == []
    assert run(matrix(), matrix(), fitting) == ()


def test_an_interrupt_on_numpy_takes_back_what_was_written(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    graph, given = Graph(), matrix()
    state = graph.argument((3, 4))
    changed = graph.apply(p.UpdateSlice((0, 0), (1, 1)), state, graph.constant(np.float32([[9]])))
    function = graph.kernel(graph.apply(p.Scan("sum", 0), changed), changed)
    function.attributes[lin.OVERWRITES] = lin.IntsAttr((0,))
    monkeypatch.setattr(p.Scan, "evaluator", lambda *_: interrupt)
    with pytest.raises(KeyboardInterrupt):
        NumpyVersion(lowered(function)).bind(None, Workspace())(given)
    np.testing.assert_array_equal(given, matrix())


class Busy(torch.nn.Module):
    """Takes, keeps and gives every kind of value."""

    recent: list[torch.Tensor]
    named: dict[str, torch.Tensor]

    def __init__(self):
        super().__init__()
        self.total, self.last, self.count = torch.zeros(3, 4), torch.zeros(3, 4), 0
        self.recent, self.named = [torch.zeros(3, 4)], {"last": torch.zeros(3, 4)}

    def forward(self, pair: list[torch.Tensor], rows: dict[str, torch.Tensor], scale: float):
        x, y = pair
        self.total[0] += scale
        y.mul_(-1)
        self.count += 1
        self.last, self.named["last"] = x, x + 1
        self.recent.append(x * 2)
        self.recent.pop(0)
        picked, parts = x[rows["rows"]], [x[0] * i for i in range(self.count % 3)]
        larger = x if bool(self.total[0, 0] > 0) else y + 1
        numbers = self.count + 1000, scale * 2, self.count % 2 == 0
        return x, picked[1:].t(), {"larger": larger}, parts, numbers, None, "text"


def test_calls_leak_no_reference(host):
    model = verglas.compile(load(Busy()), backend=host)
    x, y, good, bad = matrix(), np.ones((3, 8), np.float32)[:, ::2], np.arange(2), np.array([0, 7])
    pair, rows = [x, y], {"rows": good}

    def exercise():
        for turn in range(300):
            model(pair, rows, turn % 5 - 2.0)
            with pytest.raises(verglas.ProgramError):
                model(pair, {"rows": bad}, 0.0)
        gc.collect()
        getattr(sys, "_clear_internal_caches", sys._clear_type_cache)()  # they hold on to names
        watched = x, y, y.base, good, bad, pair, rows, x.dtype, np.ndarray, Miss.UNFIT
        return tracemalloc.get_traced_memory()[0], [*map(sys.getrefcount, watched)]

    exercise()
    tracemalloc.start()
    try:
        before, after = exercise(), exercise()
    finally:
        tracemalloc.stop()
    assert after[0] - before[0] < 4000
    assert after[1] == before[1]
    report = model.explain()
    assert not report.fallbacks and not any(segment.interpreted for segment in report.segments)


class Ring(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.memory, self.position = torch.zeros(4096, 256), 0

    def forward(self, x: torch.Tensor, rows: torch.Tensor):
        old = self.memory[self.position].clone()
        self.memory[self.position] = x
        self.memory[rows] = x * 2
        self.position = (self.position + 1) % 4096
        return old + self.memory[0]


def test_numpy_does_not_copy_large_state():
    model = verglas.compile(load(Ring()), backend="numpy")
    arguments = np.ones(256, np.float32), np.array([7, 9])
    for _ in range(5):
        model(*arguments)
    tracemalloc.start()
    try:
        model(*arguments)
        assert tracemalloc.get_traced_memory()[1] < 50_000
    finally:
        tracemalloc.stop()
    assert not any(segment.interpreted for segment in model.explain().segments)


class Lookup(torch.nn.Module):
    def forward(self, unused: float, table: torch.Tensor, rows: torch.Tensor):
        return (table[rows] * 2).relu() + 1


@pytest.mark.parametrize("backend", ["numpy", "native"])
def test_a_call_that_raises_runs_its_kernel_once(backend, monkeypatch):
    runs, kind = [], {"numpy": NumpyVersion, "native": NativeVersion}[backend]

    def counting(version, heap, workspace, bind=kind.bind):
        bound = bind(version, heap, workspace)
        return lambda *arguments: runs.append(arguments) or bound(*arguments)

    monkeypatch.setattr(kind, "bind", counting)
    model = verglas.compile(load(Lookup()), backend, min_block_size=1)
    model(0.0, matrix(), np.array([1]))
    runs.clear()
    with pytest.raises(verglas.ProgramError, match=r"(?s)out of bounds.*rows: int64.*In the model"):
        model(0.0, matrix(), np.array([7]))
    assert len(runs) == 1
