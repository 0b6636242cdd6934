"""Reduces a failing case by deleting its parts.

Hypothesis's own shrinker would try thousands of programs, each of which takes a compilation.
"""

import copy
from contextlib import suppress
from dataclasses import replace

from tests.fuzz.programs import PRELUDE
from tests.fuzz.running import Rejected, find_fault


def shrink(case, fault):
    """A smaller case that still fails, and its fault."""
    case = copy.deepcopy(case)
    alone = (replace(case, routes=[route]) for route in case.routes)
    case = next(filter(find_fault, alone), case)

    def attempt(items, index, replacement):
        nonlocal fault
        before, source = list(items), case.source()
        items[index : index + 1] = replacement
        with suppress(Rejected):
            is_unused = items is not case.steps and case.source() == source
            if found := fault if is_unused else find_fault(case):
                fault = found
                return True
        items[:] = before
        return False

    def reduce(statements):
        for index, statement in reversed(list(enumerate(statements))):
            options = [[], *filter(None, [statement.body, statement.otherwise])]
            if not any(attempt(statements, index, option) for option in options):
                reduce(statement.body)
                reduce(statement.otherwise)

    for _ in range(2):
        for index in reversed(range(len(case.steps))):
            if case.steps[index][0] not in ("transform", "reseed"):
                attempt(case.steps, index, [])
        for name, function in case.functions.items():
            reduce(function.body)
            for index in reversed(range(len(function.results))):
                attempt(function.results, index, [] if name in ("forward", "second") else ["x"])
    return case, fault


def report(case, fault):
    source = case.source().removeprefix(PRELUDE)
    return "\n".join([source, f"steps = {case.steps}", fault])
