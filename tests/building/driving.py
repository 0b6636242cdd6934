"""Calls a library as its header describes it: from C among guard pages, or from Node."""

import io
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import ml_dtypes  # noqa: F401 - it teaches numpy the name bfloat16
import numpy as np
import pytest
import torch

import verglas
from tests.support import archive_of, observe, plain
from verglas.comparison import difference

HERE = Path(__file__).parent
TOOLS = {"aarch64": (["aarch64-linux-gnu-gcc", "-static"], ["qemu-aarch64"])}
NUMBERS = {"bool": "bool", "int": "int64", "float": "float64"}


def need(*programs):
    for program in programs:
        if not shutil.which(program):
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{program} is not installed")


def run(folder, *command):
    child = subprocess.run([*map(str, command)], cwd=folder, capture_output=True)
    assert child.returncode == 0, (child.returncode, child.stderr.decode(errors="replace"))
    return child.stdout


def run_c(folder, source, *objects, compiler=("cc", "-std=gnu99"), emulator=()):
    need(compiler[0], *emulator[:1])
    (folder / "main.c").write_text(f'#include "{HERE / "guarded.h"}"\n{source}')
    run(folder, *compiler, "-Wall", "-Werror", "main.c", *objects, "-lm", "-pthread", "-o", "main")
    return run(folder, *emulator, "./main")


def flat(value):
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return [leaf for item in value for leaf in flat(item)]
    return [] if value is None else [value]


def declared(header, method):
    """The function's name, and for each argument and result its name, dtype and shape."""
    notes, name = re.search(rf"The method {method}\.(.*?)\*/\nint (\w+)", header, re.S).groups()
    parameters = []
    for note in notes.split("\n *   ")[1:]:
        if found := re.match(r"(\w+): (\w+)(?:\[(.*)\])?", note):
            sizes = found[3] and [int(x) if x.isdigit() else None for x in found[3].split(", ")]
            dtype = np.dtype(found[2] if found[3] is not None else NUMBERS[found[2]])
            parameters.append((found[1], dtype, None if found[3] is None else sizes or []))
        else:
            parameters.append(None)  # it is fixed
    return name, parameters


def planned(header, method, arguments, numbers):
    """`numbers` are the positions of the arguments whose numbers are dynamic."""
    name, parameters = declared(header, method)
    given = iter(
        leaf
        for position, argument in enumerate(plain(arguments))
        for leaf in flat(argument)
        if isinstance(leaf, np.ndarray) or position in numbers
    )
    call = {"name": name, "arguments": [], "results": []}
    for label, dtype, shape in filter(None, parameters):
        if re.match(r"out\d", label):
            call["results"].append({"dtype": dtype.name, "item": dtype.itemsize, "shape": shape})
        elif shape is None:
            call["arguments"].append({dtype.name: next(given)})
        else:
            array = next(given)
            assert array.dtype == dtype
            assert all(n in (None, m) for n, m in zip(shape, array.shape, strict=True))
            sizes = [m for n, m in zip(shape, array.shape, strict=True) if n is None]
            call["arguments"] += [{"bytes": array.tobytes().hex()}, *({"int64": n} for n in sizes)]
    return call


def in_c(call):
    lines, words, reports = [], ["stream"], []
    for i, argument in enumerate(call["arguments"]):
        ((kind, value),) = argument.items()
        if kind == "bytes":
            text = re.sub("(..)", r"\\x\1", value)
            lines.append(f'void *a{i} = guarded_copy("{text}", {len(value) // 2});')
            words.append(f"a{i}")
        else:
            words.append(float(value).hex() if kind == "float64" else f"{int(value)}LL")
    for i, result in enumerate(call["results"]):
        shape, count = result["shape"] or [], str(result["item"])
        for axis, size in enumerate(shape):
            count += f" * {f'd{i}[{axis}]' if size is None else size}"
        if None in shape:
            axes = [f"d{i} + {axis}" for axis, size in enumerate(shape) if size is None]
            lines.append(f"void *r{i}; int64_t d{i}[{len(shape)}];")
            words += [f"(void *)&r{i}", *axes]
            reports += [f"fwrite({axis}, 8, 1, stdout);" for axis in axes]
        else:
            lines.append(f"void *r{i} = guarded({count});")
            words.append(f"r{i}")
        reports.append(f"fwrite(r{i}, 1, {count}, stdout);")
    attempt = f"{call['name']}({', '.join(words)})"
    return f"""{{
        {" ".join(lines)}
        move(bytes);
        int status;
        while ((status = {attempt}) == model_NO_ROOM) move(bytes + (bytes / 512 + 1) * 64), moves++;
        fwrite(model_error(status), strlen(model_error(status)) + 1, 1, stdout);
        if (!status) {{ {" ".join(reports)} }}
    }}"""


PROGRAM = """
#include "model.h"
static void *stream;
static size_t bytes;
static void move(size_t larger) {
  void *moved = guarded(larger);
  memcpy(moved, stream, bytes);
  release(stream, bytes);
  if (larger > bytes) CHECK(!model_resize(moved, larger));
  stream = moved, bytes = larger;
}
int main(void) {
  int64_t moves = 0;
  bytes = model_size(), stream = guarded(bytes);
  CHECK(!model_init(stream, bytes));
  CALLS
  fwrite(&moves, 8, 1, stdout);
}
"""


def drive(folder, calls, target="host", numbers=None):
    """The flat results of each call, or its message; and how often the stream had to grow."""
    header = (folder / "model.h").read_text()
    plan = [planned(header, name, given, (numbers or {}).get(name, ())) for name, given in calls]
    if target == "wasm32":
        need("node")
        (folder / "plan.json").write_text(json.dumps(plan))
        output = run(folder, "node", HERE / "driver.mjs")
    else:
        compiler, emulator = TOOLS.get(target, (["cc"], []))
        source = PROGRAM.replace("CALLS", "\n".join(map(in_c, plan)))
        output = run_c(folder, source, "model.o", compiler=compiler, emulator=emulator)
    position, outcomes = 0, []

    def take(dtype, shape):
        nonlocal position
        array = np.frombuffer(output, dtype, int(np.prod(shape)), position).reshape(shape)
        position += array.nbytes
        return array

    for call in plan:
        message = output[position : output.index(0, position)]
        position += len(message) + 1
        outcomes.append([] if message == b"no error" else message.decode())
        for result in call["results"] if message == b"no error" else ():
            shape = [int(take("int64", ())) if n is None else n for n in result["shape"] or ()]
            array = take(result["dtype"], shape)
            outcomes[-1].append(array.item() if result["shape"] is None else array)
    return outcomes, int(take("int64", ()))


def assert_library_matches(module, calls, folder, dynamic=None, target="host", lists=()):
    """The first call of each method is its example. Gives what `drive` does.

    `lists` are the positions of results that stand for a list of numbers of any length.
    """
    if target == "wasm32":
        need("wasm-ld")
    archive = archive_of(module)
    want = observe(torch.jit.load(io.BytesIO(archive)), calls)
    inputs = {}
    for name, arguments in calls:
        inputs.setdefault(name, plain(arguments))
    verglas.build(verglas.load(io.BytesIO(archive)), folder / "model", inputs, dynamic, target)
    numbers = {
        name: [position for position, axes in named.items() if axes == []]
        for name, named in (dynamic or {}).items()
    }
    outcomes, moves = drive(folder, calls, target, numbers)
    got = [
        "raised"
        if isinstance(x, str)
        else flat([y.tolist() if i in lists else y for i, y in enumerate(x)])
        for x in outcomes
    ]
    wanted = ["raised" if "raised" in x else flat(x["returned"]) for x in want]
    fault = difference(got, wanted, 1e-4, "calls")
    assert fault is None, (fault, [x for x in outcomes if isinstance(x, str)])
    return outcomes, moves
