"""Time the inliner with and without optimizing each callee before it is copied.

    python -m benchmarks.inlining [ARCHIVE...]

The built-in program is a call tree ten levels deep with two calls a level, whose every callee has
5 live ops and 100 behind a constant guard. Both ways end with the same clean-up of the result.
"""

import gc
import sys
import time

import verglas
from verglas import saved
from verglas.dialects import script
from verglas.transforms.entry_points import choose_entry_points
from verglas.transforms.inline import inline, optimize

TENSOR = "!script.tensor"


def call_tree(depth: int = 10, live: int = 5, guarded: int = 100) -> str:
    def chain(name: str, first: str, count: int) -> str:
        values = [first, *(f"%{name}{i}" for i in range(count))]
        return "\n".join(
            f"{values[i + 1]} = aten.tanh({values[i]}) : {TENSOR}" for i in range(count)
        )

    def level(n: int) -> str:
        call = f"func.call @level{n + 1}({{}}) : ({TENSOR}) -> {TENSOR}"
        calls = f"%a = {call.format('%y')}\n%b = {call.format('%a')}" if n < depth else ""
        return f"""
        func.func {"private" if n else ""} @level{n}(%x: {TENSOR}) -> {TENSOR} {{
          {chain("live", "%x", live)}
          %off = script.constant false : i1
          %y = scf.if %off -> ({TENSOR}) {{
            {chain("dead", "%x", guarded)}
            scf.yield %dead{guarded - 1} : {TENSOR}
          }} else {{
            scf.yield %live{live - 1} : {TENSOR}
          }}
          {calls}
          func.return {"%b" if calls else "%y"} : {TENSOR}
        }}"""

    return "\n".join(map(level, range(depth + 1)))


def measure(program, optimize_callees: bool) -> tuple[float, int]:
    program = program.clone()
    choose_entry_points(program, None, ())
    gc.collect()
    gc.disable()  # as verglas.freeze does
    start = time.process_time()
    copied = inline(program, optimize_callees)
    for entry in () if optimize_callees else script.entry_points(program):
        optimize(entry.function)
    elapsed = time.process_time() - start
    gc.enable()
    return elapsed, copied


def main() -> None:
    programs = {"call tree": saved.from_text(call_tree(), "call tree", lambda _: {})}
    programs |= {path: verglas.load(path).to_ir() for path in sys.argv[1:]}
    for name, program in programs.items():
        (on, copied_on), (off, copied_off) = measure(program, True), measure(program, False)
        print(
            f"{name}: {on:.2f} s and {copied_on} ops copied with optimized callees, "
            f"{off:.2f} s and {copied_off} without: {off / on:.1f}x"
        )


if __name__ == "__main__":
    main()
