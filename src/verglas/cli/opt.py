"""`verglas-opt`: xdsl-opt that also reads archives and saves, and checks whole programs."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, BinaryIO, Self, cast

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass
from xdsl.universe import Universe
from xdsl.utils.arg_spec import ArgSpec, parse_pipeline, parse_spec
from xdsl.utils.exceptions import (
    ArgSpecParseError,
    DiagnosticException,
    ParseError,
    VerifyException,
)
from xdsl.utils.frontend import Frontend
from xdsl.xdsl_opt_main import xDSLOptMain

from verglas import saved, writing
from verglas.analysis.constants import verify_constants
from verglas.cli.eliding import elide_weights
from verglas.dialects import COMPLETED
from verglas.dialects.parsing import LocatingParser
from verglas.dialects.verification import require_structured, verify_program
from verglas.errors import Error, UsageError, unknown_name
from verglas.headroom import headroom
from verglas.transforms import PASSES
from verglas.transforms.pipeline import stages


@dataclass(frozen=True)
class ArchiveFrontend(Frontend):
    name = "torchscript"

    @classmethod
    def from_spec(cls, spec: ArgSpec) -> Self:
        """It is registered under each file suffix, and xDSL expects the one name."""
        return super().from_spec(replace(spec, name=cls.name))

    def parse(self, ctx: Context, input: IO[bytes], input_name: str) -> ModuleOp:
        from verglas.reading import read

        return read(input)  # type: ignore[arg-type]


class VerglasOpt(xDSLOptMain):
    destination: BinaryIO

    def register_all_arguments(self, arg_parser: argparse.ArgumentParser) -> None:
        super().register_all_arguments(arg_parser)
        arg_parser.add_argument(
            "--elide-weights",
            action="store_true",
            help="Print tensors above 1 KiB by name only. The output can then no longer run.",
        )

    def register_all_dialects(self) -> None:
        for name, load in {**Universe.get_multiverse().all_dialects, **COMPLETED}.items():
            self.ctx.register_dialect(name, load)
        self.ctx.load_registered_dialect("builtin")  # it prints what is elided from an export

    def run(self) -> None:
        if self.args.output_file is None:
            return super().run()  # type: ignore[no-untyped-call,no-any-return]
        args = self.args
        if self.is_binary and (
            args.elide_weights or args.split_input_file or args.target != "mlir"
        ):
            raise UsageError("a .safetensors file holds one whole module; name a text file")
        with writing.output(Path(args.output_file)) as self.destination:
            super().run()  # type: ignore[no-untyped-call]

    @property
    def is_binary(self) -> bool:
        return saved.asks_for_binary(Path(self.args.output_file or ""))

    def prepare_output(self) -> IO[str]:
        if self.args.output_file is None:
            return sys.stdout
        return open(
            self.destination.fileno(), "w", encoding="utf-8", closefd=False
        )  # xDSL closes it

    def output_resulting_program(self, prog: ModuleOp) -> str:
        if self.args.elide_weights and parse_spec(self.args.target).name == "mlir":
            elide_weights(prog)
        if not self.is_binary:
            with _as_diagnostic():
                return super().output_resulting_program(prog)
        saved.write(prog, self.destination, is_binary=True)
        return ""

    def get_input_stream(self) -> tuple[IO[bytes], str]:
        stream, suffix = super().get_input_stream()
        # The archive frontend goes by content, and reads saves too.
        return stream, suffix if suffix in self.available_frontends else ArchiveFrontend.name

    def parse_chunk(
        self, chunk: IO[bytes], file_extension: str, start_offset: int = 0
    ) -> ModuleOp | None:
        from verglas.reading import peek, read

        if (self.args.frontend or file_extension) != "mlir":
            return super().parse_chunk(chunk, file_extension, start_offset)
        head, stream = peek(cast(BinaryIO, chunk))
        if head.startswith(writing.ARCHIVE_START):
            return read(stream)
        name = self.args.input_file or "stdin"
        text, weights = saved.unpack(stream, name)
        parser = LocatingParser(self.ctx, text, name, start_offset + 1)
        program = parser.parse_module(not self.args.no_implicit_module)
        path = Path(self.args.input_file) if self.args.input_file else None
        if weights := saved.all_weights(program, weights, path):
            saved.attach_weights(program, weights, name)
        return program

    def setup_pipeline(self) -> None:
        try:
            for spec in parse_pipeline(self.args.passes):
                if spec.name not in self.available_passes:
                    raise unknown_name("pass", spec.name, self.available_passes)
            super().setup_pipeline()  # type: ignore[no-untyped-call]
        except (ArgSpecParseError, ValueError) as error:
            raise UsageError(str(error)) from None
        self.pipeline = replace(self.pipeline, passes=tuple(stages(self.pipeline.passes)))
        between = self.pipeline.callback

        def verify_first(
            before: ModulePass | None, program: ModuleOp, after: ModulePass | None
        ) -> None:
            if not self.args.disable_verify:
                verify_program(program)
                verify_constants(program)
            if after and after.name in PASSES:
                require_structured(program)
            if before and after and self.args.print_between_passes and self.args.elide_weights:
                elide_weights(program := program.clone())
            if between:
                between(before, program, after)

        self.pipeline = replace(self.pipeline, callback=verify_first)

    def apply_passes(self, prog: ModuleOp) -> None:
        with _as_diagnostic():
            super().apply_passes(prog)


@contextmanager
def _as_diagnostic() -> Iterator[None]:
    """So that `--verify-diagnostics` prints it."""
    try:
        yield
    except Error as error:
        raise VerifyException(str(error)) from None


@headroom()
def main() -> None:
    try:
        VerglasOpt().run()
    except (Error, DiagnosticException, ParseError, OSError) as error:
        sys.exit(f"verglas-opt: error: {error}")
