"""Arguments and options that several commands share."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Model = Annotated[Path, Argument(help="A TorchScript archive, or a saved module.")]
Json = Annotated[bool, Option("--json", help="Print JSON, for scripts.")]
Output = Annotated[
    Path | None,
    Option(
        "--output",
        "-o",
        help="Save as text, or as binary in a .safetensors file. By default, print.",
    ),
]

Values = Annotated[
    list[str] | None,
    Argument(help="The method's arguments: FILE.npy, FILE.npz, FILE.npz:KEY, or Python literals."),
]
Method = Annotated[str | None, Option("--method", "-m", help="The method to call, if not forward.")]
Calls = Annotated[
    list[str] | None,
    Option("--call", "-c", help="'METHOD ARGUMENTS...'. Repeat it for a sequence of calls."),
]
Examples = Annotated[
    list[str] | None,
    Option("--call", "-c", help="'METHOD ARGUMENTS...'. Repeat it for each method."),
]
Dynamic = Annotated[
    list[str] | None,
    Option(help="A size or number that may vary: [METHOD.]ARGUMENT[.AXIS]. May be repeated."),
]
Stream = Annotated[
    bool, Option("--stream", help="Call once for each item along the first axis of array files.")
]
Repeat = Annotated[int, Option(min=1, help="Make the calls this many times, carrying the state.")]

Methods = Annotated[
    list[str] | None, Option("--method", "-m", help="Keep only this method. May be repeated.")
]
Preserve = Annotated[
    list[str] | None, Option(help="An attribute to keep settable, such as decoder.gain.")
]
Backend = Annotated[str, Option(help="native, numpy, or a backend that a package adds.")]
Precision = Annotated[
    str | None, Option(help="int8 trades accuracy for speed in large products; full does not.")
]
Threads = Annotated[int | None, Option(min=1, help="The most threads that native code uses.")]
FallbackOps = Annotated[
    list[str] | None,
    Option("--fallback-op", help="An operator to leave to the interpreter, such as aten::cat."),
]
FallbackModules = Annotated[
    list[str] | None,
    Option("--fallback-module", help="A class name or instance path to leave to the interpreter."),
]
MinBlockSize = Annotated[int | None, Option(min=0, help="The fewest ops that make a segment.")]
RequireFull = Annotated[
    bool, Option("--require-full-compilation", help="Fail if any op is left to the interpreter.")
]
