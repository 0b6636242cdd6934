"""Breaks the passes as mutmut does and by dropping conditions, and lists what no lit test notices.

Verdicts are kept in build/mutants.json, and last until the function or the lit file changes.
"""

import argparse
import gc
import hashlib
import json
import os
import resource
import signal
import sys
import tempfile
import time
from collections import Counter
from functools import cache
from pathlib import Path

from xdsl.universe import Universe

from tests.mutants.cases import Case, find_cases
from tests.mutants.mutations import Mutant, module_of, mutants_of

SOURCES = sorted(Path("transforms").rglob("*.py"))
RESULTS = Path("build/mutants.json")
PASSED, FAILED, CRASHED, TIMED_OUT = "survived", "failed a check", "crashed", "timed out"
MOST_BYTES = 4 << 30


def digest(value: object) -> str:
    """The same in any checkout."""
    return hashlib.sha256(repr(value).replace(os.getcwd(), "").encode()).hexdigest()[:16]


def run_afresh(case: Case) -> bool:
    """No result of a pass comes from a cache."""
    for path in SOURCES:
        for value in vars(module_of(path)).values():
            if hasattr(value, "cache_clear") and value.__module__.startswith("verglas.transforms"):
                value.cache_clear()
    with tempfile.TemporaryDirectory() as os.environ["VERGLAS_CACHE_DIR"]:
        return case.passes()


@cache
def warm_up(case: Case) -> None:
    if not run_afresh(case):
        sys.exit(f"{case.name} fails without any mutant")


def measure(case: Case) -> tuple[float, dict[str, list[int]]]:
    """Its seconds, and the lines that it runs."""
    names = {module_of(path).__file__: str(path) for path in SOURCES}
    lines: dict[str, set[int]] = {}

    def trace(frame, event, _):
        if name := names.get(frame.f_code.co_filename):
            lines.setdefault(name, set()).add(frame.f_lineno)
            return trace

    warm_up(case)
    start = time.process_time()
    sys.settrace(trace)
    run_afresh(case)
    sys.settrace(None)
    return time.process_time() - start, {name: [*found] for name, found in lines.items()}


def verdicts_on(mutant: Mutant, cases: list[Case], seconds: dict[Case, float]) -> list[str]:
    """Of each case up to the first that kills it, from a child process."""
    for case in cases:
        warm_up(case)
    reader, writer = os.pipe()
    if not (child := os.fork()):
        try:
            gc.disable()
            resource.setrlimit(resource.RLIMIT_DATA, (MOST_BYTES, MOST_BYTES))
            mutant.install()
            for case in cases:
                signal.setitimer(signal.ITIMER_PROF, 1 + 3 * seconds[case])
                os.write(writer, b".")
                if not run_afresh(case):
                    os._exit(1)
            os._exit(0)
        finally:
            os._exit(2)
    os.close(writer)
    with open(reader, "rb") as pipe:
        begun = len(pipe.read())
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert begun, f"cannot install {mutant}"
    last = {0: PASSED, 1: FAILED, -signal.SIGPROF: TIMED_OUT}.get(status, CRASHED)
    return [PASSED] * (begun - 1) + [last]


def summary(name: object, counts: Counter[str]) -> str:
    killed = counts.total() - counts[PASSED]
    ways = ", ".join(f"{counts[way]} {way}" for way in (FAILED, CRASHED, TIMED_OUT, PASSED))
    return f"{name}: {killed} of {counts.total()} killed, {killed / counts.total():.1%} ({ways})"


def main(paths: list[Path], results: dict[str, dict]) -> None:
    Universe.get_multiverse = cache(Universe.get_multiverse)  # a third of a short case's time
    names = {case: digest(case) for case in find_cases(Path("lit_tests"))}
    version = digest([path.read_text() for path in SOURCES])
    measured = results.setdefault(version, {})
    measured |= {name: measure(case) for case, name in names.items() if name not in measured}
    seconds = {case: measured[name][0] for case, name in names.items()}
    of_mutmut, of_conditions = Counter(), Counter()
    for path in paths:
        lines = {case: set(measured[name][1].get(str(path), ())) for case, name in names.items()}
        counts, kills = Counter(), Counter()
        for mutant in mutants_of(path):
            known = results.setdefault(digest(mutant.identity), {})
            cases = [case for case in names if not lines[case].isdisjoint(mutant.lines)]
            cases.sort(key=lambda case: seconds[case] / (1 + kills[case, mutant.function]))
            if all(known.get(names[case], PASSED) == PASSED for case in cases):
                if new := [case for case in cases if names[case] not in known]:
                    verdicts = verdicts_on(mutant, new, seconds)
                    known.update(zip(map(names.get, new), verdicts, strict=False))
            killer = next((c for c in cases if known.get(names[c], PASSED) != PASSED), None)
            kills[killer, mutant.function] += 1
            verdict = known[names[killer]] if killer else PASSED
            counts[verdict] += 1
            (of_conditions if mutant.drops_condition else of_mutmut)[verdict] += 1
            if not killer:
                print(f"{mutant}{'' if cases else '  (never run)'}")
        if counts:
            print(summary(path, counts), flush=True)
        RESULTS.write_text(json.dumps(results))
    for name, counts in (("Dropped conditions", of_conditions), ("mutmut's", of_mutmut)):
        if counts:
            print(summary(name, counts))


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m tests.mutants", description=__doc__)
    parser.add_argument("paths", nargs="*", type=Path, default=SOURCES, help="files of transforms/")
    paths = parser.parse_args().paths
    with tempfile.TemporaryDirectory() as tempfile.tempdir:  # children that are killed leave files
        main(paths, json.loads(RESULTS.read_text()) if RESULTS.exists() else {})
