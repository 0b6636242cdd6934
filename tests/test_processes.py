"""Forks, interrupts, and the containers that a process may find itself in."""

import os
import pwd
import random
import signal
import stat
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from torch import Tensor, nn

import verglas
from tests.support import load
from verglas import forks
from verglas.runtime.native import cache
from verglas.runtime.native.cores import usable_cores

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")


class Pair(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("before", torch.zeros(1))
        self.register_buffer("after", torch.zeros(1))

    def forward(self, x: Tensor) -> Tensor:
        self.before.add_(1)
        if bool((x @ x).sum() > 0):
            self.after.add_(1)
        return self.before - self.after


def holds_in_a_child(check):
    if not (child := os.fork()):
        status = 1
        try:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(30)
            status = int(not check())
        finally:
            os._exit(status)
    return os.waitpid(child, 0)[1] == 0


@pytest.mark.parametrize("stage", [lambda model: model, verglas.compile], ids=["load", "compile"])
def test_a_fork_beside_calls_gives_whole_modules(stage):
    models, x = [stage(load(Pair())) for _ in range(2)], np.ones((200, 200), np.float32)
    done = threading.Event()

    def serve(model):
        while not done.is_set():
            model(x)

    def are_whole():
        with ThreadPoolExecutor(1) as other:
            return all(m(x) == 0 and other.submit(m, x).result() == 0 for m in models)

    with ThreadPoolExecutor(2) as servers:
        serving = [servers.submit(serve, model) for model in models]
        try:
            assert all(holds_in_a_child(are_whole) for _ in range(4))
        finally:
            done.set()
    assert [server.result() for server in serving] == [None, None]


@pytest.mark.parametrize("order", [1, -1])
def test_a_fork_gives_way_to_nested_calls(order):
    outer, inner = [forks.new_lock(), forks.new_lock()][::order]
    started, finished = threading.Event(), []

    def call():
        with outer:
            started.set()
            time.sleep(0.1)
            with inner, forks.new_lock():
                finished.append(True)

    threading.Thread(target=call, daemon=True).start()
    started.wait()
    assert holds_in_a_child(lambda: finished)


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_an_interrupt_never_keeps_the_lock():
    model, x, delays = load(nn.Identity()), np.ones(1, np.float32), random.Random(0)
    model(x)
    before = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        for _ in range(1000):
            with pytest.raises(KeyboardInterrupt):
                signal.setitimer(signal.ITIMER_REAL, delays.uniform(1e-4, 3e-4), 0.5)
                while True:
                    model(x)
            signal.setitimer(signal.ITIMER_REAL, 0)
    finally:
        signal.signal(signal.SIGALRM, before)
    other = threading.Thread(target=model, args=(x,), daemon=True)
    other.start()
    other.join(20)
    assert not other.is_alive()


def test_an_interrupted_wait_leaves_the_lock_with_its_holder():
    model, x = load(nn.Identity()), np.ones(1, np.float32)
    model(x)
    before = signal.signal(signal.SIGUSR1, signal.default_int_handler)
    with ThreadPoolExecutor(1) as holder:
        holder.submit(model._program.lock.acquire).result()
        with pytest.raises(KeyboardInterrupt):
            threading.Timer(
                0.2, signal.pthread_kill, (threading.get_ident(), signal.SIGUSR1)
            ).start()
            model(x)
        holder.submit(model._program.lock.release).result()
    signal.signal(signal.SIGUSR1, before)
    assert model(x) is x


@pytest.mark.parametrize(
    ("groups", "files", "cores"),
    [
        ("0::/", {"cpu.max": "250000 100000"}, 2),
        ("0::/", {"cpu.max": "50000 100000"}, 1),
        ("0::/", {"cpu.max": "max 100000"}, 8),
        ("0::/", {"cpu.max": "6400000 100000"}, 8),
        ("0::/pod/a:b", {"pod/cpu.max": "300000 100000", "pod/a:b/cpu.max": "max 100000"}, 3),
        ("0::/mine", {"other/cpu.max": "100000 100000"}, 8),
        ("4:cpu,cpuacct:/docker/1f\n0::/", {"cpu/cpu.cfs_quota_us": "200000"}, 4),
        ("4:cpu:/", {"cpu/cpu.cfs_quota_us": "-1"}, 8),
        ("4:cpuset:/", {"cpu/cpu.cfs_quota_us": "50000"}, 8),
        (None, {}, 8),
    ],
)
def test_the_default_thread_count_honours_a_quota(groups, files, cores, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(8), raising=False)
    files = {"cpu/cpu.cfs_period_us": "50000", **files}
    tree = {f"sys/fs/cgroup/{name}": content for name, content in files.items()}
    for name, content in (tree | {"proc/self/cgroup": groups} if groups else {}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    assert usable_cores(tmp_path) == cores


def test_a_user_with_no_home_compiles_without_a_cache(monkeypatch, tmp_path):
    model = load(nn.ReLU())
    for name in ("HOME", "XDG_CACHE_HOME", "VERGLAS_CACHE_DIR"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(pwd, "getpwuid", {}.__getitem__)
    monkeypatch.chdir(tmp_path)
    assert verglas.compile(model)(np.float32([-1, 2])).tolist() == [0, 2]
    assert os.listdir(tmp_path) == []


def test_roots_cache_serves_other_users_and_no_one_elses_does(monkeypatch, tmp_path):
    def pretend(user, owner):
        def owned(status):
            return os.stat_result((*status[:4], owner, *status[5:]))

        monkeypatch.setattr(os, "geteuid", lambda: user)
        monkeypatch.setattr(cache, "_check_trust", lambda status: check(owned(status)))

    check, umask = cache._check_trust, os.umask(0o022)
    monkeypatch.setenv("VERGLAS_CACHE_DIR", str(tmp_path))
    pretend(user=0, owner=0)
    cache.cached("key", lambda: b"baked")
    os.umask(umask)
    (entry,) = (tmp_path / "native").iterdir()
    assert [stat.S_IMODE(path.stat().st_mode) for path in (entry.parent, entry)] == [0o755, 0o644]
    pretend(user=1000, owner=1001)
    assert cache.cached("key", lambda: b"built") == b"built"
    pretend(user=1000, owner=0)
    assert cache.cached("key", lambda: b"built") == b"baked"
    entry.chmod(0o666)
    assert cache.cached("key", lambda: b"built") == b"built"
