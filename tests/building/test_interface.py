"""The files of a library, and what its functions promise a C program."""

import platform
import re
import sys

import numpy as np
import pytest
import torch
from torch import Tensor, nn

import verglas
from tests.building.driving import need, run, run_c
from tests.support import load

X = np.ones(4, np.float32)


class Total(nn.Module):
    def __init__(self, start=0.0):
        super().__init__()
        self.total = torch.full((4,), start)

    def forward(self, x: Tensor):
        self.total += x
        return self.total.flip(0) + x

    @torch.jit.export
    def repeat(self, x: Tensor):
        self.total += 1
        return x.repeat(100) + self.total[0]


def build_total(path, start=0.0, **options):
    inputs = {"forward": X, "repeat": X}
    return verglas.build(load(Total(start)), path, inputs, {"repeat": {"x": [0]}}, **options)


def test_two_models_forks_and_statuses(tmp_path):
    build_total(tmp_path / "a")
    verglas.build(load(Total(100.0)), tmp_path / "b", {"forward": X})
    source = """
    #include "a.h"
    #include "b.h"
    int main(void) {
      float x[4096] = {1, 2, 3, 4}, y[4];
      size_t n = a_size();
      char *a = guarded(n), *fork = guarded(n), *b = guarded(b_size());
      CHECK(a_forward(a, x, y) == a_BAD_STREAM && a_resize(a, n) == a_BAD_STREAM);
      CHECK(a_init(0, n) == a_BAD_STREAM && a_init(a + 8, n - 8) == a_BAD_STREAM);
      CHECK(a_init(a, 64) == a_NO_ROOM);
      CHECK(!a_init(a, n) && !b_init(b, b_size()));
      CHECK(a_forward(b, x, y) == a_BAD_STREAM);
      CHECK(!a_forward(a, x, y) && y[0] == 5 && !b_forward(b, x, y) && y[0] == 105);
      memcpy(fork, a, n);
      CHECK(!a_forward(a, x, y) && y[0] == 9 && !a_forward(a, x, y) && y[0] == 13);

      const float *out = 0;
      int64_t length = -1;
      CHECK(a_repeat(fork, x, -1, &out, &length) == a_BAD_SIZE);
      CHECK(a_repeat(fork, x, INT64_MAX, &out, &length) == a_BAD_SIZE);
      CHECK(a_repeat(fork, x, 4096, &out, &length) == a_NO_ROOM && !out && length == -1);
      CHECK(!a_forward(fork, x, x) && x[0] == 9 && x[3] == 6); /* in place */
      CHECK(!a_repeat(fork, x, 4, &out, &length) && length == 400 && out[399] == 9);
      CHECK(a_repeat(fork, out, 4, &out, &length) == a_BAD_ARGUMENT && out[399] == 9);
      CHECK(a_forward(fork, out + 396, y) == a_BAD_ARGUMENT);
      CHECK(!a_forward(a, out, y) && y[0] == 33); /* of another stream */
      CHECK(!a_repeat(fork, out, 0, &out, &length) && length == 0);
      CHECK(strstr(a_error(a_NO_ROOM), "room") && strstr(a_error(-1), "no such status"));
    }"""
    run_c(tmp_path, source, "a.o", "b.o", compiler=["cc", "-fsanitize=address"])
    run_c(tmp_path, source, "-L.", "-la", "-lb", "-Wl,-rpath,$ORIGIN")


def test_streams_and_steps_run_on_many_threads(tmp_path):
    torch.manual_seed(0)
    model = load(nn.Sequential(nn.Linear(256, 256), nn.Tanh(), nn.Linear(256, 256)))
    verglas.build(model, tmp_path / "m", {"forward": np.ones((128, 256), np.float32)}, threads=3)
    source = """
    #include <pthread.h>
    #include "m.h"
    static float x[128 * 256], y[4][128 * 256];
    struct part { void (*work)(void *, int64_t, int64_t); void *job; int64_t first, end; };
    static void *work_on(void *given) {
      struct part *part = given;
      part->work(part->job, part->first, part->end);
      return 0;
    }
    static void halves(void *used, void (*work)(void *, int64_t, int64_t), void *job, int64_t n) {
      pthread_t other;
      pthread_create(&other, 0, work_on, &(struct part){work, job, n / 2, n});
      work(job, 0, n / 2);
      pthread_join(other, 0);
      ++*(int *)used;
    }
    static void *alone(void *out) {
      void *stream = guarded(m_size());
      CHECK(!m_init(stream, m_size()));
      for (int i = 0; i < 20; i++) CHECK(!m_forward(stream, x, out));
      return 0;
    }
    int main(void) {
      for (int i = 0; i < 128 * 256; i++) x[i] = i % 7 - 3;
      pthread_t threads[3];
      for (int i = 0; i < 3; i++) pthread_create(threads + i, 0, alone, y[i]);
      int used = 0;
      void *stream = guarded(m_size());
      CHECK(!m_init(stream, m_size()) && !m_forward_parallel(stream, halves, &used, x, y[3]));
      CHECK(used >= 2);
      for (int i = 0; i < 3; i++) pthread_join(threads[i], 0);
      fwrite(y, sizeof y, 1, stdout);
    }"""
    got = np.frombuffer(run_c(tmp_path, source, "m.o"), np.float32).reshape(4, 128, 256)
    x = (np.arange(128 * 256) % 7 - 3).astype(np.float32).reshape(128, 256)
    np.testing.assert_allclose(got, [model(x)] * 4, atol=1e-5)


def test_it_needs_only_memcpy_and_libm_and_has_no_variables(tmp_path):
    class Functions(Total):
        def forward(self, x: Tensor):
            self.total += x.double().exp().float().sin().sort().values
            return self.total

    need("nm")
    verglas.build(load(Functions()), tmp_path / "m", {"forward": X})
    symbols = [line.split()[-2:] for line in run(tmp_path, "nm", "m.o").decode().splitlines()]
    assert {name for kind, name in symbols if kind == "U"} <= {
        *("memcpy", "memmove", "memset", "exp", "sinf")
    }
    public = {name for kind, name in symbols if kind.isupper() and kind != "U"}
    assert public == {"m_size", "m_init", "m_resize", "m_error", "m_forward"}
    sections = run(tmp_path, "objdump", "-h", "m.o").decode()
    assert not re.search(r"\.t?bss|\.t?data\s", sections)


def test_methods_share_their_weights(tmp_path):
    class Twice(nn.Linear):
        @torch.jit.export
        def other(self, x: Tensor):
            return self.forward(x).relu()

    x = np.ones((1, 512), np.float32)
    verglas.build(load(Twice(512, 512)), tmp_path / "m", {"forward": x, "other": x})
    assert (tmp_path / "m.o").stat().st_size < 1.1 * 4 * 512 * 512


MESSAGE = 'a "quote" */ \\ ??/ %s\n#error é'


class Awkward(nn.Module):
    def forward(self, new: Tensor, stream: Tensor, out0: Tensor, NULL: Tensor, text: str):
        if bool(new.sum() < 0):
            raise ValueError('a "quote" */ \\ ??/ %s\n#error é')
        return new + stream + out0 + NULL + len(text)

    @torch.jit.export
    def init(self, x: Tensor, x_dim0: int, named: dict[str, Tensor]):
        return x * x_dim0 + named["*/ int x; /*"].sum() + named["int x"].sum()


def test_names_and_messages_are_escaped(tmp_path):
    named = {"*/ int x; /*": X, "int x": X}
    inputs = {"forward": (X, X, X, X, MESSAGE), "init": (X, 3, named)}
    dynamic = {"init": {"x": [0], "x_dim0": []}}
    verglas.build(load(Awkward()), tmp_path / "3 d-é", inputs, dynamic)
    source = """
    #include "3 d-é.h"
    int main(void) {
      float x[4] = {-1, -1, -1, -1}, y[4];
      const float *out;
      int64_t length;
      void *stream = guarded(model_3_d_size());
      CHECK(!model_3_d_init(stream, model_3_d_size()));
      CHECK(!model_3_d_init_(stream, x, 1, 5, x, x, &out, &length) && *out == -13);
      fputs(model_3_d_error(model_3_d_forward(stream, x, x, x, x, y)), stdout);
    }"""
    assert MESSAGE in run_c(tmp_path, source, "3 d-é.o").decode()
    assert MESSAGE in run_c(tmp_path, source, "3 d-é.o", compiler=["c++"]).decode()
    strict = ["-pedantic", "-Wall", "-Wextra", "-Werror", "-fsyntax-only"]
    run(tmp_path, "cc", "-std=c99", *strict, "-xc", "3 d-é.h")
    run(tmp_path, "c++", "-std=c++11", *strict, "-xc++", "3 d-é.h")


@pytest.mark.skipif(platform.machine() != "x86_64", reason="it needs a compiler for x86-64")
def test_init_refuses_a_processor_that_lacks_the_instructions(tmp_path):
    levels = ["x86-64", "x86-64-v2", "x86-64-v3", "x86-64-v4"]
    source = "".join(f'#include "m{i}.h"\n' for i in range(4))
    source += (
        "int main(void) {\n  float x[4] = {0};\n  void *s = guarded(1 << 16);\n  int status;\n"
    )
    for i, level in enumerate(levels):
        build_total(tmp_path / f"m{i}", target=level)
        source += f'  printf("%d", status = m{i}_init(s, m{i}_size()));\n'
        source += f"  CHECK(status ? *m{i}_error(status) : !m{i}_forward(s, x, x));\n"
    objects = [f"m{i}.o" for i in range(4)]
    emulator = ["qemu-x86_64", "-cpu", "qemu64"]
    assert run_c(tmp_path, source + "}", *objects, emulator=emulator) == b"0444"
    assert run(tmp_path, "qemu-x86_64", "-cpu", "Nehalem", "main") == b"0044"
    assert run(tmp_path, "qemu-x86_64", "-cpu", "Haswell", "main") == b"0004"
    assert run(tmp_path, "qemu-x86_64", "-cpu", "Haswell,-fma", "main") == b"0044"


@pytest.mark.parametrize(
    ("target", "start"),
    [
        ("arm64-apple-macos11", "cffaedfe0c000001"),
        ("x86_64-apple-darwin:x86-64-v2", "cffaedfe07000001"),
        ("x86_64-pc-windows-msvc", "6486"),
        ("aarch64-pc-windows-msvc", "64aa"),
    ],
)
def test_objects_for_other_systems(target, start, tmp_path):
    paths = build_total(tmp_path / "m", 2.5, target=target)
    assert [path.name for path in paths] == ["m.h", "m.o"]
    content = paths[1].read_bytes()
    assert content.startswith(bytes.fromhex(start))
    assert b"m_forward" in content
    assert np.full(4, 2.5, np.float32).tobytes() in content


def test_without_a_linker(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    monkeypatch.setitem(sys.modules, "ziglang", None)
    assert [path.name for path in build_total(tmp_path / "new" / "m")] == ["m.h", "m.o"]
    with pytest.raises(verglas.UnsupportedError, match=r"wasm-ld.*verglas\[link\]"):
        build_total(tmp_path / "m", target="wasm32")
    assert [path.name for path in tmp_path.iterdir()] == ["new"]


def test_the_header_says_which_result_is_which(tmp_path):
    class Nested(nn.Module):
        def forward(self, x: Tensor):
            return None, {"low": x - 1, "high": x + 1}, x.numel()

    header = verglas.build(load(Nested()), tmp_path / "m", {"forward": X})[0].read_text()
    assert re.findall(r"(out\d): .*, item (\S+)", header) == [
        ("out0", "1.low"),
        ("out1", "1.high"),
        ("out2", "2"),
    ]


def test_what_cannot_be_built_is_refused_with_its_source_line(tmp_path):
    class Decomposes(nn.Module):
        def forward(self, x: Tensor):
            return torch.linalg.eigvals(x.view(2, 2))

    with pytest.raises(verglas.UnsupportedError, match=r"build forward: .*eigvals at .*\.py:\d+"):
        verglas.build(load(Decomposes()), tmp_path / "m", {"forward": X})
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("path", "options", "message"),
    [
        ("m", {"target": "riscv64"}, "no target 'riscv64'"),
        ("m", {"target": 'x86_64-linux"\n'}, "no target"),
        ("m", {"target": "aarch64-linux-gnu:x86-64-v3"}, "no target"),
        ("m", {"target": "x86_64-linux-gnux32"}, "no target"),
        ("m", {"target": "aarch64-linux-gnu_ilp32"}, "no target"),
        ("m", {"target": "x86_64-unknown-linux-coff"}, "no target"),
        ("m", {"threads": 0}, "threads"),
        ("m.wasm", {}, "without a suffix"),
        ("out/", {}, "is a folder"),
    ],
)
def test_bad_options(path, options, message, tmp_path):
    with pytest.raises(verglas.UsageError, match=message):
        build_total(f"{tmp_path}/{path}", **options)


@pytest.mark.parametrize(
    ("older", "target"),
    [
        ("libm.so", "arm64-apple-macos11"),
        ("libm.dylib", "aarch64"),
        ("m.o", "wasm32"),
        ("m.wasm", "host"),
    ],
)
def test_older_code_is_never_left_beside_a_new_header(tmp_path, older, target):
    before = {"m.h": "older header", older: "older code"}
    for name, text in before.items():
        (tmp_path / name).write_text(text)
    with pytest.raises(verglas.UsageError, match=f"remove .*{older}, or build to another path"):
        verglas.build(load(Total(1.0)), tmp_path / "m", {"forward": X}, target=target)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == before


def test_building_again_replaces_every_file(tmp_path):
    paths = verglas.build(load(Total(1.0)), tmp_path / "m", {"forward": X})
    for path in paths:
        path.write_bytes(b"older")
    assert verglas.build(load(Total(2.0)), tmp_path / "m", {"forward": X}) == paths
    assert all(path.read_bytes() != b"older" for path in paths)
