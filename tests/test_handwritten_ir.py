"""Whatever verifies either works in every pass and target, or gets a message with its line."""

import io
import re
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from xdsl.utils.exceptions import DiagnosticException

import verglas
from tests.support import difference
from verglas.cli.opt import VerglasOpt
from verglas.transforms import PASSES

CHUNKS = (Path(__file__).parent / "data" / "handwritten.mlir").read_text().split("// -----\n")
MODULES = {chunk.splitlines()[0].removeprefix("// "): chunk for chunk in CHUNKS}
INPUTS = '{inputs="[dense<f32[2] = 0.0>]"}'
COMMANDS = [
    *(("-p", name + INPUTS * (name in ("script-to-lin", "script-export"))) for name in PASSES),
    ("-p", "lin-to-linalg{state=arguments}"),
    ("-t", "lin-to-llvm"),
    ("-p", f"script-compile,script-to-lin{INPUTS},lin-to-linalg"),
    ("-p", f"script-compile,script-export{INPUTS}"),
    ("-p", f"script-freeze,script-to-lin{INPUTS}", "-t", "lin-to-llvm"),
]
ABOUT_THE_COMMAND = "there is no method 'forward'|must be frozen first"


@cache
def tool(*command):
    return VerglasOpt(args=command)


def outcome(text):
    """Of two calls, or None if they end in one of our errors."""
    try:
        model = verglas.load(io.BytesIO(text.encode()))
        calls = range(2 * ("forward" in model.signatures()))
        return [model.forward(np.float32([1, -2])) for _ in calls] or None
    except verglas.Error:
        return None


@pytest.mark.parametrize("name", MODULES)
def test_every_pass_works_or_says_where_it_cannot(name):
    module = tool().parse_chunk(io.BytesIO(MODULES[name].encode()), "mlir")
    tool().apply_passes(module)
    want, texts = outcome(MODULES[name]), {tool().output_resulting_program(module)}
    for command in COMMANDS:
        try:
            tool(*command).apply_passes(program := module.clone())
            text = tool(*command).output_resulting_program(program)
        except DiagnosticException as error:
            assert re.search(rf"stdin:\d|{ABOUT_THE_COMMAND}", str(error)), command
            continue
        assert text, command
        if want and "-t" not in command and "@initial_state" not in text and text not in texts:
            texts.add(text)
            got = outcome(text)
            if "-to-lin" in command[1] or "script-export" in command[1]:
                assert got is not None, command
                if not isinstance(want[0], np.ndarray):
                    continue  # lowering flattens other results
            assert difference(got, want) is None, command
