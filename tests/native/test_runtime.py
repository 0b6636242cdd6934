import gc
import multiprocessing
import os
import subprocess
import sys
import tracemalloc
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from tests.native.graphs import Graph, check, single
from tests.native.hosting import compile_kernel
from verglas.errors import ProgramError
from verglas.operators import primitives as p
from verglas.operators.storage import owner_of
from verglas.runtime.native import cache

X = np.arange(24, dtype=np.float32).reshape(4, 6)


def large_product():
    rng = np.random.default_rng(0)
    a, b = (rng.integers(-3, 4, (200, 200)).astype(np.float32) for _ in range(2))
    return compile_kernel(single(p.Matmul(), a, b, constants=(1,))[0], 2), a, a @ b


def test_results_are_new_arrays_whatever_they_repeat():
    graph = Graph()
    x = graph.argument(X.shape)
    negated = graph.map("neg", x)
    stretched = graph.constant(np.broadcast_to(X[:1], (3, 6)))
    check(
        graph.kernel(x, x, negated, negated, graph.constant(X.T), stretched, graph.constant(2)),
        (X,),
    )


def test_the_arena_grows_with_the_sizes():
    graph = Graph(symbols=1)
    x = graph.argument((graph.symbols[0], 3))
    kernel = graph.kernel(graph.apply(p.Reduce("max", (0,)), graph.apply(p.Scan("sum", 0), x)))
    check(kernel, *((n, np.ones((n, 3), np.float32)) for n in (2, 50_000, 1, 400_000)))


@pytest.mark.parametrize("bad", [-1, 4, 2**62, -(2**63)])
@pytest.mark.parametrize("primitive", [p.Gather(), p.Scatter("sum")], ids=str)
def test_a_bad_index_raises_and_leaves_the_kernel_usable(primitive, bad):
    updates = [] if primitive == p.Gather() else [X[:2]]
    calls = [(X, *updates, np.array([0, index])) for index in (bad, 3)]
    check(single(primitive, *calls[0])[0], *calls)


def test_faults_count_in_elements_that_nothing_reads():
    graph = Graph()
    x, index, divisor = (graph.argument((3,), "int64") for _ in range(3))
    values = graph.apply(p.Gather(), x, index), graph.map("quot", x, divisor)
    kernel = graph.kernel(*(graph.apply(p.Slice((0,), (1,), (1,)), value) for value in values))
    run, ones = compile_kernel(kernel, 1), np.ones(3, np.int64)
    for arguments in ((ones, np.array([0, 0, 3]), ones), (ones, ones, np.array([1, 1, 0]))):
        with pytest.raises(ProgramError):
            run(*arguments)


def test_a_failed_check_raises():
    check(single(p.Check("no"), X, X > 0)[0], (X, X > 0), (X, X >= 0))


def test_calls_leak_nothing():
    index = np.array([1, 2])
    run = compile_kernel(single(p.Gather(), X, index)[0], 1)

    def exercise():
        for _ in range(2000):
            run(X, index), run(X[::-1], index)
            with pytest.raises(ProgramError):
                run(X, -index)
        gc.collect()
        return tracemalloc.get_traced_memory()[0], sys.getrefcount(X), sys.getrefcount(X.dtype)

    tracemalloc.start()
    try:
        before, after = exercise(), exercise()
    finally:
        tracemalloc.stop()
    assert after[0] - before[0] < 10_000
    assert after[1:] == before[1:]


def test_kernels_share_packed_weights_and_free_them():
    weights = np.arange(64 * 64, dtype=np.float32).reshape(64, 64)
    runs = [
        compile_kernel(single(p.Matmul(), weights[:rows], weights, constants=(1,))[0], 1)
        for rows in (24, 48)
    ]
    (first,), (second,) = (run.version.constants for run in runs)
    assert owner_of(first) is owner_of(second)
    packed = weakref.ref(owner_of(first))
    del runs, first, second
    gc.collect()
    assert packed() is None


def test_a_builtin_dies_before_its_definition():
    program = """
import gc, numpy as np
from tests.native.graphs import compile_kernel, p, single
gc.disable()
for _ in range(5):
    run = compile_kernel(single(p.Elementwise("neg"), np.ones(3))[0], 1)
    cycle = [run]
    cycle.append(cycle)
    del run, cycle
    gc.collect()
"""
    poison = {"PYTHONMALLOC": "malloc", "MALLOC_PERTURB_": "2"}
    poison["GLIBC_TUNABLES"] = "glibc.malloc.tcache_count=0"
    root = Path(__file__).parents[2]
    subprocess.run([sys.executable, "-c", program], env=os.environ | poison, cwd=root, check=True)


@pytest.mark.parametrize("count", [490, 498, 504, 510])
def test_a_kernel_with_many_constants_links(count):
    graph = Graph()
    x = graph.argument((8,))
    for number in range(count):
        x = graph.map("add", x, graph.constant(np.arange(8, dtype=np.float32) + number))
    check(graph.kernel(x), (np.ones(8, np.float32),))


def test_kernels_run_side_by_side_with_one_pool():
    def work(_):
        run, a, want = large_product()
        return all(np.array_equal(run(a)[0], want) for _ in range(100))

    with ThreadPoolExecutor(3) as executor:
        assert all(executor.map(work, range(3)))


@pytest.mark.filterwarnings("ignore:.*fork")
def test_threads_survive_fork():
    run, a, want = large_product()
    run(a)
    child = multiprocessing.get_context("fork").Process(
        target=lambda: np.testing.assert_array_equal(run(a)[0], want)
    )
    child.start()
    child.join(60)
    assert child.exitcode == 0


def test_the_cache_spares_the_second_build():
    assert cache.cached("key", lambda: b"first") == b"first"
    assert cache.cached("key", lambda: b"second") == b"first"
    assert cache.cached("other", lambda: b"third") == b"third"


@pytest.mark.parametrize(
    "damage", [lambda x: b"", lambda x: x[:-9], lambda x: x[:99] + b"?" + x[100:]]
)
def test_a_damaged_entry_is_rebuilt(cache_folder, damage):
    kernel, arguments = single(p.Elementwise("neg"), X)
    check(kernel, arguments)
    (entry,) = cache_folder.iterdir()
    intact = entry.read_bytes()
    entry.write_bytes(damage(intact))
    check(kernel, arguments)
    assert entry.read_bytes() == intact


def test_an_unusable_folder_only_costs_time(cache_folder):
    cache_folder.write_text("a file in the way")
    check(*single(p.Elementwise("neg"), X))


def test_a_folder_that_others_can_write_is_ignored(cache_folder):
    cache.cached("key", lambda: b"first")
    cache_folder.chmod(0o777)
    assert cache.cached("key", lambda: b"second") == b"second"


def test_the_cache_is_bounded(cache_folder, monkeypatch):
    monkeypatch.setattr(cache, "LIMIT_BYTES", 50_000)
    for number in range(20):
        cache.cached(str(number), lambda: bytes(10_000))
    assert 0 < sum(entry.stat().st_size for entry in cache_folder.iterdir()) <= 50_000
