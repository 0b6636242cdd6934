"""The `verglas` command. Commands import the compiler only when they run, so help is quick."""

from __future__ import annotations

import sys

import typer

from verglas.cli import build, compiling, converting, export, inspecting, measuring, running
from verglas.errors import Error, UsageError

app = typer.Typer(
    help="Run, inspect and compile TorchScript models without torch.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
# So that `-3` is an argument of the model and not an option.
_TAKES_LITERALS = {"ignore_unknown_options": True}

app.command("inspect")(inspecting.inspect)
app.command("import")(converting.import_)
app.command("freeze")(converting.freeze)
app.command("compile", context_settings=_TAKES_LITERALS)(compiling.compile)
app.command("build", context_settings=_TAKES_LITERALS)(build.build)
app.command("export", context_settings=_TAKES_LITERALS)(export.export)
app.command("run", context_settings=_TAKES_LITERALS)(running.run)
app.command("check", context_settings=_TAKES_LITERALS)(measuring.check)
app.command("bench", context_settings=_TAKES_LITERALS)(measuring.bench)


def main() -> None:
    """Exits with 1 if the model or a file is at fault, and with 2 if the command line is."""
    try:
        app()
    except (Error, OSError) as error:
        print(f"verglas: error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, UsageError) else 1)
