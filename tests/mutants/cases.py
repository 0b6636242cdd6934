"""Runs the RUN lines of lit tests inside this process, as starting Python would take most of it."""

import io
import os
import re
import subprocess
import sys
from dataclasses import dataclass
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path
from unittest.mock import patch

from lit import TestRunner
from lit.discovery import find_tests_for_inputs
from lit.LitConfig import LitConfig
from lit.ShUtil import ShParser

_TOOLS = {tool.name: tool for tool in entry_points(group="console_scripts")}
_IN_PROCESS = ("verglas", "verglas-opt", "xdsl-opt", "filecheck")


@dataclass(frozen=True)
class Case:
    """One RUN line, or all those of a file that share temporary files."""

    name: str
    text: str
    lines: tuple[str, ...]

    def passes(self) -> bool:
        """What a tool lets escape as a traceback is raised."""
        return all(_pipeline_passes(line) for line in self.lines)


def find_cases(folder: Path) -> list[Case]:
    """Also gives this process the environment that lit.cfg asks for."""
    lit = LitConfig("lit", [], "error", False, False, [], False, False, False, "lexical", {})
    cases = []
    for test in find_tests_for_inputs(lit, [str(folder)]):
        script = TestRunner.parseIntegratedTestScript(test)
        if not isinstance(script, list):  # it requires a tool that is not installed
            continue
        folder, temporary = TestRunner.getTempPaths(test)
        os.makedirs(folder, exist_ok=True)
        lines = TestRunner.applySubstitutions(
            script,
            TestRunner.getDefaultSubstitutions(test, folder, f"{temporary}.mutant"),
            recursion_limit=test.config.recursiveExpansionLimit,
        )
        lines = [re.fullmatch(TestRunner.kPdbgRegex, line)[2] for line in lines]
        groups = [[line] for line in lines if temporary not in line]
        groups.append([line for line in lines if temporary in line])
        name, text = "/".join(test.path_in_suite), Path(test.getSourcePath()).read_text()
        cases += [Case(name, text, tuple(group)) for group in groups if group]
    os.environ.update(test.config.environment)
    sys.path += os.environ["PYTHONPATH"].split(os.pathsep)
    return cases


def _pipeline_passes(line: str) -> bool:
    piped = b""
    for command in ShParser(line).parse().commands:
        arguments, redirects = [*map(str, command.args)], dict(command.redirects)
        if must_fail := arguments[0] == "not":
            del arguments[0]
        if source := redirects.pop(("<",), None):
            piped = Path(source).read_bytes()
        is_pure = arguments[0] == "filecheck" and piped
        failed, piped, errors = (_run_once if is_pure else _run)(tuple(arguments), piped)
        if failed != must_fail:
            return False
        if redirects.pop((">&", 2), None):
            piped += errors
        for redirect, path in redirects.items():
            Path(path).write_bytes({(">",): piped, (">", 2): errors}[redirect])
    return True


def _run(arguments: tuple[str, ...], given: bytes) -> tuple[bool, bytes, bytes]:
    """Whether it failed, its output and its errors."""
    if arguments[0] not in _IN_PROCESS:
        done = subprocess.run(arguments, input=given, capture_output=True)
        return done.returncode != 0, done.stdout, done.stderr
    stdin, stdout, stderr = (
        io.TextIOWrapper(io.BytesIO(start), "utf-8", write_through=True)
        for start in (given, b"", b"")
    )
    status = None
    with patch.multiple(sys, argv=[*arguments], stdin=stdin, stdout=stdout, stderr=stderr):
        try:
            _TOOLS[arguments[0]].load()()
        except SystemExit as stop:
            if isinstance(status := stop.code, str):
                print(status, file=stderr)
    return bool(status), stdout.buffer.getvalue(), stderr.buffer.getvalue()


_run_once = cache(_run)
