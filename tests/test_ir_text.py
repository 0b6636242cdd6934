"""The IR as other tools see it: its text at every stage, and xDSL's own passes over it."""

import io
import re
import shutil
import subprocess
import sys
from contextlib import redirect_stdout
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import torch
from ml_dtypes import bfloat16
from xdsl.dialects.builtin import UnknownLoc
from xdsl.passes import PassPipeline
from xdsl.printer import Printer
from xdsl.transforms import get_all_passes

import verglas
from tests.conformance import CASES
from tests.support import archive_of, assert_same, observe
from verglas.cli.opt import VerglasOpt
from verglas.dialects import lin, new_context, script
from verglas.dialects.aten import AtenOp
from verglas.dialects.literals import Dense
from verglas.dialects.locations import frames
from verglas.dialects.parsing import LocatingParser
from verglas.dialects.verification import verify_program
from verglas.module import module_of
from verglas.operators import types
from verglas.transforms import PASSES

LIT_TESTS = Path(__file__).parents[1] / "lit_tests"
LOWER = 'script-freeze,script-to-lin{inputs="[dense<f32[40] = 0.0>]"}'
GENERIC_PASSES = "cse,licm,canonicalize,dce"
STAGES = (
    "",
    "script-unroll-named,script-entry-points,script-inline",
    "script-freeze",
    'script-force-fallback{ops="aten::cat"},script-scalarize-lists,script-partition',
    "script-outline",
)


def tool(name, *arguments, stdin=None):
    program = shutil.which(name, path=Path(sys.executable).parent) or name
    done = subprocess.run([program, *arguments], input=stdin, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def verglas_opt(*arguments):
    """In this process, which saves a second."""
    with redirect_stdout(io.StringIO()) as output:
        VerglasOpt(args=list(map(str, arguments))).run()
    return output.getvalue()


def apply(passes, ir):
    PassPipeline.parse_spec(get_all_passes() | PASSES, passes).apply(new_context(), ir)
    verify_program(ir)
    return ir


def text_of(ir, generic=False):
    stream = io.StringIO()
    Printer(stream, print_generic_format=generic, print_debuginfo=True).print_op(ir)
    return stream.getvalue()


def parse(text):
    return LocatingParser(new_context(), text, "text").parse_module()


@cache
def case(name):
    """The archive, the calls, and what TorchScript makes of them."""
    module, calls = CASES[name]()
    archive = archive_of(module)
    return archive, calls, observe(torch.jit.load(io.BytesIO(archive)), calls)


def imported(name):
    return verglas.Module.to_ir(verglas.load(io.BytesIO(case(name)[0])))


@pytest.mark.parametrize("name", CASES)
def test_each_stage_survives_text_and_generic_passes(name):
    _, calls, want = case(name)
    ir = imported(name)
    for i, passes in enumerate(STAGES):
        text = text_of(apply(passes, ir), generic=i % 2)
        copy = parse(text)
        assert text_of(copy, generic=i % 2) == text
        assert_same(observe(module_of(apply(GENERIC_PASSES, copy)), calls), want)


@pytest.mark.parametrize("name", CASES)
def test_operators_keep_their_source_lines(name):
    for op in apply("script-compile", imported(name)).walk():
        if isinstance(op, AtenOp | script.SetAttrOp | script.RaiseOp):
            assert not isinstance(op.location, UnknownLoc), op.name


@pytest.mark.parametrize("dtype", ["?", "u1", "i8", "f2", bfloat16, "f4", "f8", "c8", "c16"])
@pytest.mark.parametrize("count", [1, 32, 2000])
def test_any_bits_survive_text(dtype, count):
    dtype, random = np.dtype(dtype), np.random.default_rng(count)
    bits = random.integers(0, 2 if dtype.kind == "b" else 256, (20, count * dtype.itemsize), "u1")
    for array in bits.view(dtype)[: 1 if count > 32 else None]:
        constant = script.ConstantOp.of(Dense(array), types.TENSOR)
        [read] = parse(str(constant)).ops
        assert read.value.data.array.tobytes() == array.tobytes()


class Layers(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(40, 30)
        self.register_buffer("total", torch.zeros(30))

    def forward(self, x):
        self.total.add_(self.layer(x))
        return self.total * 2


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    torch.manual_seed(0)
    path = tmp_path_factory.mktemp("archive") / "layers.pt"
    path.write_bytes(archive_of(Layers().eval()))
    return path


def assert_runs_like(archive, text):
    calls = [("forward", (torch.linspace(0, 1, 40),))] * 2
    got = observe(verglas.load(io.BytesIO(text.encode())), calls)
    assert_same(got, observe(torch.jit.load(archive), calls))


def test_weights_survive_a_pipe_through_stock_xdsl_opt(archive):
    frozen = tool("xdsl-opt", archive, "-p", "script-freeze")
    assert "aten.linear" in frozen and "script.call_method" not in frozen
    assert_runs_like(archive, tool("verglas-opt", "-p", "script-compile", stdin=frozen))


def test_generic_passes_keep_a_lowered_function_right(archive):
    text = verglas_opt(
        archive, "-p", f"{LOWER},{GENERIC_PASSES},lin-to-linalg", "--print-op-generic"
    )
    assert "linalg.matmul" in text and "aten." not in text
    assert_runs_like(archive, text)


def test_a_saved_module_brings_its_weights(archive, tmp_path):
    verglas.load(archive).save(tmp_path / "saved.mlir")
    assert_runs_like(archive, verglas_opt(tmp_path / "saved.mlir", "-p", "script-freeze"))


def test_an_archive_is_known_by_its_content(archive, tmp_path):
    assert_runs_like(archive, verglas_opt(shutil.copy(archive, tmp_path / "model.bin")))


def test_elided_weights_can_be_transformed_but_not_run(archive, tmp_path):
    text = verglas_opt(archive, "--elide-weights")
    assert re.search(r'dense<f32\[30, 40\] from "', text) and len(text) < 5000
    (tmp_path / "elided.mlir").write_text(text)
    assert "its elements are in another file" in verglas_opt(
        tmp_path / "elided.mlir", "-p", "script-compile"
    )
    with pytest.raises(verglas.FormatError, match="comes without the elements"):
        verglas.load(tmp_path / "elided.mlir")


def test_the_weights_of_an_exported_archive_are_elided(archive):
    text = verglas_opt(archive, "-p", f"{LOWER},lin-to-linalg", "--elide-weights")
    assert "dense_resource<__elided__> : tensor<" in text


def test_a_kernel_op_names_the_calls_that_led_to_it(archive):
    ir = parse(verglas_opt(archive, "-p", LOWER, "--print-debuginfo"))
    [product] = (op for op in ir.walk() if op.name == "lin.matmul")
    caller, callee = frames(product.location)
    assert "forward(x" in caller and "torch.linear(input, weight, bias)" in callee


def test_loading_bad_text_names_the_line(tmp_path):
    path = tmp_path / "bad.mlir"
    path.write_text("func.func @f() {\n  %n = script.constant 0.5 : i64\n  return\n}\n")
    with pytest.raises(verglas.FormatError, match=r"bad\.mlir:2: the value is not of type int"):
        verglas.load(path)


def test_the_round_trip_tests_cover_every_op():
    texts = [path.read_text() for path in (LIT_TESTS / "dialects").glob("*.mlir")]
    seen = {op.name for text in texts for op in parse(text).walk()}
    assert {op.name for op in (*script.Script.operations, *lin.Lin.operations)} <= seen


def test_mlir_accepts_the_generic_form(archive):
    programs = [parse(path.read_text()) for path in (LIT_TESTS / "dialects").glob("*.mlir")]
    named = [name for name in CASES if name.startswith("attributes.")]
    programs += [apply(passes, imported(n)) for n in named for passes in ("", "script-compile")]
    programs.append(parse(verglas_opt(archive, "--print-debuginfo")))
    text = "\n// -----\n".join(text_of(ir, generic=True) for ir in programs)
    flags = ("--allow-unregistered-dialect", "--split-input-file", "--mlir-print-op-generic")
    printed = tool("iree-opt", *flags, stdin=text).split("// -----")
    for ours, theirs in zip(programs, printed, strict=True):
        assert [op.name for op in parse(theirs).walk()] == [op.name for op in ours.walk()]


@pytest.mark.parametrize("page", ["ir-reference.md", "operators.md", "tutorial.md"])
def test_the_generated_docs_are_current(page):
    tool(sys.executable, LIT_TESTS.parent / "docs" / "generate.py", "--check", page)
