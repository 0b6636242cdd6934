"""Runs an exported file with upstream's `mlir-opt` and `mlir-runner`."""

import re
import shutil
import subprocess
from pathlib import Path

import numpy as np

from verglas.dialects.upstream import tensor_type
from verglas.operators.primitives import Spec

RUNNER = shutil.which("mlir-runner")
PIPELINE = [
    *("--one-shot-bufferize=bufferize-function-boundaries", "--convert-linalg-to-loops"),
    *("--expand-strided-metadata", "--lower-affine", "--convert-scf-to-cf"),
    *("--convert-math-to-llvm", "--convert-math-to-libm", "--convert-to-llvm"),
    "--reconcile-unrealized-casts",
]
WRITER = """
func.func private @putchar(i32) -> i32
func.func @write_bytes(%x: f32) {
  %zero = arith.constant 0 : i32
  %byte = arith.constant 8 : i32
  %width = arith.constant 32 : i32
  %bits = arith.bitcast %x : f32 to i32
  scf.for %shift = %zero to %width step %byte : i32 {
    %rest = arith.shrui %bits, %shift : i32
    %written = func.call @putchar(%rest) : (i32) -> i32
  }
  func.return
}"""


def _type(array):
    return str(tensor_type(Spec(array.shape, array.dtype)))


def _output(command, text):
    done = subprocess.run(command, input=text, capture_output=True, check=False)
    assert done.returncode == 0, done.stderr[:2000].decode()
    return done.stdout


def results_of(path, calls):
    """The elements of all the float32 tensors that the calls give. Only a `main` is added."""
    text, lines = path.read_text(), []
    for number, (method, arguments) in enumerate(calls):
        header = re.search(rf"func\.func @{method}\((.*?)\)(?: -> (.*))? {{", text)
        taken = re.findall(r": (\S+?)(?:,|$)", header[1])
        given = [x for x in (header[2] or "").strip("()").split(", ") if x]
        for i, (array, type_) in enumerate(zip(arguments, taken, strict=True)):
            literal = f'dense<"0x{array.tobytes().hex()}"> : {_type(array)}'
            lines.append(f"%c{number}_{i} = arith.constant {literal}")
            lines.append(f"%x{number}_{i} = tensor.cast %c{number}_{i} : {_type(array)} to {type_}")
        operands = ", ".join(f"%x{number}_{i}" for i in range(len(taken)))
        call = f"func.call @{method}({operands}) : ({', '.join(taken)}) -> ({', '.join(given)})"
        lines.append(f"%y{number}:{len(given)} = {call}" if given else call)
        for i, type_ in enumerate(given):
            if type_.endswith("f32>"):
                lines += _writing(f"%y{number}#{i}", type_, f"{number}_{i}")
    axes = [f"%axis{axis} = arith.constant {axis} : index" for axis in range(8)]
    main = "\n".join([WRITER, "func.func @main() {", *axes, *lines, "func.return", "}", "}"])
    module = (text.rstrip()[:-1] + main).encode()
    lowered = _output([Path(RUNNER).with_name("mlir-opt"), *PIPELINE], module)
    library = min(Path(RUNNER).resolve().parents[1].glob("lib/libmlir_c_runner_utils.so*"))
    options = ["-O1", "-entry-point-result=void", f"-shared-libs={library}"]
    return np.frombuffer(_output([RUNNER, *options], lowered), np.float32)


def _writing(value, type_, name):
    axes = range(type_.count("x"))
    for axis in axes:
        yield f"%n{name}_{axis} = tensor.dim {value}, %axis{axis} : {type_}"
        yield f"scf.for %i{axis} = %axis0 to %n{name}_{axis} step %axis1 {{"
    yield f"%e{name} = tensor.extract {value}[{', '.join(f'%i{a}' for a in axes)}] : {type_}"
    yield f"func.call @write_bytes(%e{name}) : (f32) -> ()" + "}" * len(axes)
