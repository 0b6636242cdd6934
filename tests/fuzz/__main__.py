"""Long runs: `python -m tests.fuzz --programs 10000 --seed 1`."""

import argparse
import gc
import os
import signal
import sys
import tempfile
import time
import warnings
from collections import Counter
from pathlib import Path

from tests.fuzz.campaign import fuzz
from tests.fuzz.shrinking import report, shrink
from verglas.errors import CompilerWarning


def main():
    parser = argparse.ArgumentParser(description="Compare generated programs with TorchScript.")
    parser.add_argument("--programs", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--no-shrink", action="store_true", help="print faults as they were found")
    parser.add_argument("--only", metavar="BACKEND", help="take this one route, which is quicker")
    options = parser.parse_args()
    sys.path.append(str(Path(__file__).parents[1] / "backends"))
    cache = tempfile.TemporaryDirectory()  # these kernels would crowd out useful ones
    os.environ["VERGLAS_CACHE_DIR"] = cache.name
    warnings.simplefilter("ignore")
    warnings.simplefilter("error", CompilerWarning)
    counts = Counter()
    gc.freeze()  # or every collection walks all of torch

    def on_fault(case, fault):
        found = (case, fault) if options.no_shrink else shrink(case, fault)
        print(f"--- fault in program {counts['programs']}", report(*found), flush=True)

    def finish(*_):
        print(f"seed {options.seed}, {time.process_time():.0f} s of CPU: {counts}", flush=True)
        cache.cleanup()
        os._exit(bool(counts["faults"]))  # an exception could be taken for a fault

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, finish)
    fuzz(options.programs, options.seed, on_fault, counts, options.only)
    finish()


main()
