"""Runs an exported file with upstream's `mlir-opt` and `mlir-runner`."""

import math
import os
import re
import shutil
import subprocess
from itertools import count
from pathlib import Path

import numpy as np
import pytest

from verglas.dialects.upstream import tensor_type
from verglas.operators.primitives import Spec

RUNNER = shutil.which("mlir-runner")
needs_runner = pytest.mark.skipif(
    not RUNNER and "CI" not in os.environ, reason="mlir-runner is not installed"
)
PIPELINE = [
    *("--one-shot-bufferize=bufferize-function-boundaries", "--convert-linalg-to-loops"),
    *("--expand-strided-metadata", "--lower-affine", "--convert-scf-to-cf"),
    *("--convert-math-to-llvm", "--convert-math-to-libm", "--convert-to-llvm"),
    "--reconcile-unrealized-casts",
]
CHECKING = [*PIPELINE[:2], "--generate-runtime-verification", *PIPELINE[2:]]
"""Also stops at any load or store that is out of bounds."""

WRITER = """
func.func private @putchar(i32) -> i32
func.func @write_word(%word: i64) {
  %zero = arith.constant 0 : i64
  %byte = arith.constant 8 : i64
  %width = arith.constant 64 : i64
  scf.for %shift = %zero to %width step %byte : i64 {
    %rest = arith.shrui %word, %shift : i64
    %low = arith.trunci %rest : i64 to i32
    %written = func.call @putchar(%low) : (i32) -> i32
  }
  func.return
}"""


def output_of(command, text):
    done = subprocess.run(command, input=text, capture_output=True, check=False)
    assert done.returncode == 0, (done.stderr[:2000] + done.stdout[-600:]).decode(errors="replace")
    return done.stdout


def optimized(text, *passes):
    return output_of([Path(RUNNER).with_name("mlir-opt"), *passes], text)


def _parts(type_):
    """The rank, which is None for a scalar, and the element type."""
    if not type_.startswith("tensor<"):
        return None, type_
    *shape, element = type_.removeprefix("tensor<").removesuffix(">").split("x")
    return len(shape), element


class Main:
    """A function that makes calls, and writes each size and element of their results as a word."""

    def __init__(self, text):
        self.text, self.numbers = text, count()
        self.lines = [f"%axis{axis} = arith.constant {axis} : index" for axis in range(8)]

    def value(self, op):
        self.lines.append(f"{(name := f'%v{next(self.numbers)}')} = {op}")
        return name

    def argument(self, given, type_):
        if not isinstance(given, np.ndarray):
            literal = f"{given:.17e}" if type_ == "f64" else int(given)
            return self.value(f"arith.constant {literal} : {type_}")
        exact = tensor_type(Spec(given.shape, given.dtype))
        content = (
            str(given.tolist()).lower() if given.dtype == bool else f'"0x{given.tobytes().hex()}"'
        )
        constant = self.value(f"arith.constant dense<{content if given.size else ''}> : {exact}")
        return self.value(f"tensor.cast {constant} : {exact} to {type_}")

    def call(self, method, arguments, state):
        """Each result's name, and its type with any encoding."""
        header = re.search(rf"func\.func @{method}\((.*?)\)(?: -> (.*))? {{$", self.text, re.M)
        taken = re.findall(r": (\S+?)(?:,|$)", header[1])
        declared = [x for x in (header[2] or "").strip("()").split(", ") if x]
        given = [x.split(" {")[0] for x in declared]
        operands = [*map(self.argument, arguments, taken)]
        for (name, type_), wanted in zip(state, taken[len(arguments) :], strict=True):
            cast = f"tensor.cast {name} : {type_} to {wanted}"
            operands.append(name if type_ == wanted else self.value(cast))
        call = f"func.call @{method}({', '.join(operands)})"
        call += f" : ({', '.join(taken)}) -> ({', '.join(given)})"
        name = f"%y{next(self.numbers)}"
        self.lines.append(f"{name}:{len(given)} = {call}" if given else call)
        return [(f"{name}#{i}", type_) for i, type_ in enumerate(declared)]

    def write(self, value, type_):
        rank, element = _parts(type_)
        if rank is not None:
            sizes = [self.value(f"tensor.dim {value}, %axis{a} : {type_}") for a in range(rank)]
            for size in sizes:
                self.write(self.value(f"arith.index_cast {size} : index to i64"), "i64")
            for axis, size in enumerate(sizes):
                self.lines.append(f"scf.for %i{axis} = %axis0 to {size} step %axis1 {{")
            indices = ", ".join(f"%i{axis}" for axis in range(rank))
            value = self.value(f"tensor.extract {value}[{indices}] : {type_}")
        bits = f"i{element.lstrip('bfi')}"
        if element != bits:
            value = self.value(f"arith.bitcast {value} : {element} to {bits}")
        if bits != "i64":
            value = self.value(f"arith.extui {value} : {bits} to i64")
        self.lines.append(f"func.call @write_word({value}) : (i64) -> ()" + "}" * (rank or 0))

    def module(self):
        main = [WRITER, "func.func @main() {", *self.lines, "func.return", "}", "}"]
        return self.text.rstrip()[:-1] + "\n".join(main)


def _read(words, type_):
    rank, element = _parts(type_)
    shape = [next(words) for _ in range(rank or 0)]
    name = element.replace("f", "float").replace("i", "int")
    dtype = np.dtype("bool" if element == "i1" else name)
    bits = np.fromiter(words, np.uint64, math.prod(shape)).astype(f"u{dtype.itemsize}")
    array = bits.view(dtype).reshape(shape)
    return array.item() if rank is None else array


def results_of(path, calls, pipeline=PIPELINE):
    """A list of results for each call, without the state. Only a `main` is added to the file."""
    main, types = Main(path.read_text()), []
    state = main.call("initial_state", [], []) if "@initial_state(" in main.text else []
    for method, arguments in calls:
        results = main.call(method, arguments, state)
        results, state = results[: len(results) - len(state)], results[len(results) - len(state) :]
        types.append([type_.split(" = ")[-1].rstrip("}") for _, type_ in results])
        for name, type_ in results:
            main.write(name, type_.split(" {")[0])
    library = min(Path(RUNNER).resolve().parents[1].glob("lib/libmlir_c_runner_utils.so*"))
    command = [RUNNER, "-O1", "-entry-point-result=void", f"-shared-libs={library}"]
    written = output_of(command, optimized(main.module().encode(), *pipeline))
    words = iter(np.frombuffer(written, np.uint64).tolist())
    return [[_read(words, type_) for type_ in of_call] for of_call in types]
