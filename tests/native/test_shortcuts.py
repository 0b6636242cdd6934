"""A method that is a builtin function behaves as the Python function that it stands for."""

import gc
import inspect
import io
import sys
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import pytest
import torch
from torch import Tensor, nn

import verglas
from tests.support import archive_of, assert_same
from verglas.runtime.native import shortcuts

X, Y = np.arange(3, dtype=np.float32), np.ones(3, np.float32)


class Mixer(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.zeros(3))

    def forward(self, x: Tensor, unused: Tensor, y: Tensor, count: int = 2) -> Tensor:
        self.total += y * count - x
        return self.total * 2

    @torch.jit.export
    def spread(self, x: Tensor, size: int) -> Tensor:
        return (x + 1).expand(size, size, size, 3) * 2


def compiled():
    model = verglas.load(io.BytesIO(archive_of(Mixer().eval())))
    return verglas.compile(model, require_full_compilation=True)


def test_runs_no_python_and_passes_arguments_in_the_segments_order():
    model, oracle, frames = compiled(), Mixer(), []
    assert inspect.isbuiltin(model.forward)
    assert (model.forward.__name__, model.forward.__doc__[:10]) == ("forward", "forward(x:")
    assert str(inspect.signature(model.forward)) == "(*args, **kwargs)"
    for _ in range(3):
        frames.clear()
        sys.setprofile(lambda frame, event, _: frames.append(frame) if event == "call" else None)
        got = model(X, X, Y, 3)
        sys.setprofile(None)
        assert_same(got, oracle(*map(torch.tensor, (X, X, Y)), 3))
    assert not frames


def test_other_ways_to_call_go_through_python():
    model, oracle = compiled(), Mixer()
    x, y = torch.tensor(X), torch.tensor(Y)
    for call in (
        lambda: model(X, X, Y, 2),
        lambda: model(X, X, Y),
        lambda: model(X, X, count=2, y=Y),
        lambda: model(x, X, Y.astype(">f4"), np.int32(2)),
        lambda: verglas.Module.__call__(model, X, X, Y, 2),
    ):
        assert_same(call(), oracle(x, x, y))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((X, "text", Y, 2), "argument 'unused'"),
        ((X, np.array(["text"]), Y, 2), "not one of torch's"),
        ((X, X, Y, 2**64 + 2), "does not fit 64 bits"),
        ((X, X, Y, 2, 2), "takes 4 arguments"),
        ((X[:2], X, Y, 2), "do not broadcast"),
    ],
)
def test_bad_arguments_are_named_and_release_the_lock(arguments, message):
    model = compiled()
    for count in range(4):
        model(X, X, Y, count)
    with pytest.raises(verglas.ProgramError, match=message):
        model(*arguments)
    with ThreadPoolExecutor(1) as other:
        assert_same(other.submit(model, X, X, Y, 0).result(60), (Y * 6 - X * 5) * 2)


def test_a_result_too_large_to_allocate_is_the_models_error():
    model = compiled()
    for size in range(2, 6):
        model.spread(X, size)
    with pytest.raises(verglas.ProgramError, match="MemoryError"):
        model.spread(X, 30_000)
    with ThreadPoolExecutor(1) as other:
        assert other.submit(model.spread, X, 2).result(60).shape == (2, 2, 2, 3)


def test_threads_that_begin_together_share_one_library(monkeypatch):
    library, loads = shortcuts._library(), []

    def load_slowly():
        loads.append(time.sleep(0.2))
        return library

    monkeypatch.setattr(shortcuts, "_library", cache(load_slowly))
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda model: model(X, X, Y, 2), [compiled(), compiled()]))
    assert len(loads) == 1


def test_keeps_nothing_alive():
    model, x = compiled(), X.copy()
    model(x, x, Y, 2)
    references, program = sys.getrefcount(x), weakref.ref(model._program)
    result = model(x, x, Y, 2)
    assert (sys.getrefcount(x), sys.getrefcount(result)) == (references, 2)
    del model
    gc.collect()
    assert program() is None
