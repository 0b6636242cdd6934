"""The `verglas` command. Commands import the compiler only when they run, so help is quick."""

from __future__ import annotations

import re
import sys
from typing import Any

import typer
from typer.core import TyperCommand

from verglas.cli import build, compiling, converting, export, inspecting, measuring, running
from verglas.errors import Error, UsageError

app = typer.Typer(
    help="Run, inspect and compile TorchScript models without torch.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
_NEGATIVE_NUMBER = re.compile(r"-(\.?\d|inf$)")


class _TakesLiterals(TyperCommand):
    """`-3` is an argument of the model, and any other unknown option is an error."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        unsigned = [word[1:] if _NEGATIVE_NUMBER.match(word) else word for word in args]
        self.make_parser(ctx).parse_args(unsigned)
        ctx.ignore_unknown_options = True
        return super().parse_args(ctx, args)


app.command("inspect")(inspecting.inspect)
app.command("import")(converting.import_)
app.command("freeze")(converting.freeze)
app.command("compile", cls=_TakesLiterals)(compiling.compile)
app.command("build", cls=_TakesLiterals)(build.build)
app.command("export", cls=_TakesLiterals)(export.export)
app.command("run", cls=_TakesLiterals)(running.run)
app.command("check", cls=_TakesLiterals)(measuring.check)
app.command("bench", cls=_TakesLiterals)(measuring.bench)


def main() -> None:
    """Exits with 1 if the model or a file is at fault, and with 2 if the command line is."""
    try:
        app()
    except (Error, OSError) as error:
        print(f"verglas: error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, UsageError) else 1)
