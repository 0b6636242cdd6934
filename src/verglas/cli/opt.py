"""`verglas-opt`: xdsl-opt that also reads archives and saved weights, and checks whole programs."""

from __future__ import annotations

import argparse
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.utils.exceptions import DiagnosticException, ParseError, VerifyException
from xdsl.utils.frontend import Frontend
from xdsl.xdsl_opt_main import xDSLOptMain

from verglas import saved
from verglas.dialects.verification import verify_program
from verglas.errors import Error


@dataclass(frozen=True)
class ArchiveFrontend(Frontend):
    name = "torchscript"

    def parse(self, ctx: Context, input: IO[bytes], input_name: str) -> ModuleOp:
        from verglas.reading import read

        return read(input)  # type: ignore[arg-type]


class VerglasOpt(xDSLOptMain):
    def register_all_arguments(self, arg_parser: argparse.ArgumentParser) -> None:
        super().register_all_arguments(arg_parser)
        arg_parser.add_argument(
            "--elide-weights",
            action="store_true",
            help="Print tensors above 1 KiB by name only. The output can then no longer run.",
        )

    def setup_pipeline(self) -> None:
        super().setup_pipeline()  # type: ignore[no-untyped-call]
        between = self.pipeline.callback

        def verify_first(before: object, program: ModuleOp, after: object) -> None:
            if not self.args.disable_verify:
                verify_program(program)
            if between:
                between(before, program, after)  # type: ignore[arg-type]

        self.pipeline = replace(self.pipeline, callback=verify_first)

    def apply_passes(self, prog: ModuleOp) -> None:
        path = Path(self.args.input_file) if self.args.input_file else None
        if weights := saved.weights_beside(prog, path):
            saved.attach_weights(prog, weights, str(path))
        try:
            super().apply_passes(prog)
        except Error as error:
            raise VerifyException(str(error)) from None
        if self.args.elide_weights:
            saved.take_weights(prog)


def main() -> None:
    try:
        VerglasOpt().run()  # type: ignore[no-untyped-call]
    except (Error, DiagnosticException, ParseError, OSError) as error:
        sys.exit(f"verglas-opt: error: {error}")
