"""Checks many generated cases."""

from collections import Counter

from hypothesis import HealthCheck, Phase, Verbosity, given, seed, settings

from tests.fuzz.programs import CASES
from tests.fuzz.running import Rejected, find_fault


def fuzz(programs, first_seed, on_fault, counts=None, backend=None):
    """Calls `on_fault(case, fault)` for each case that differs from torch, and gives the counts."""
    counts = Counter() if counts is None else counts

    @seed(first_seed)
    @settings(
        max_examples=programs,
        phases=[Phase.generate],
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
        verbosity=Verbosity.quiet,
    )
    @given(CASES)
    def check(case):
        if backend:
            case.routes = [x for x in case.routes if x.options and x.options["backend"] == backend]
        try:
            fault = find_fault(case, counts)
        except Rejected:
            counts["rejected by torch"] += 1
            return
        counts["programs"] += 1
        if fault:
            counts["faults"] += 1
            on_fault(case, fault)

    check()
    return counts
