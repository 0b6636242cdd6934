"""Time partitioning and outlining as the program grows.

    python -m benchmarks.partitioning

Every tenth op is forced into fallback, and lists and tensors are written on the way.
"""

import gc
import time

from xdsl.context import Context

from verglas import saved
from verglas.transforms.force_fallback import ForceFallback
from verglas.transforms.outline import Outline
from verglas.transforms.partition import Partition
from verglas.transforms.scalarize_lists import ScalarizeLists

TENSOR, LIST = "!script.tensor", "!script.list<tensor>"
STEP = f"""
  %a@ = aten.tanh(%x@) : {TENSOR}
  %b@ = aten.mul(%a@, %x@) : {TENSOR}
  %l@ = script.list(%a@) : {LIST}
  %m@ = aten.append(%l@, %b@) : {LIST}
  %c@ = aten.add_(%b@, %a@) : {TENSOR}
  %d@ = aten.stack(%l@) : {TENSOR}
  %e@ = aten.sum(%d@) : {TENSOR}
  %f@ = aten.sin(%e@) : {TENSOR}
  %g@ = aten.add_(%state, %f@) : {TENSOR}
  %x# = aten.add(%x@, %f@) : {TENSOR}"""


def program(ops: int) -> str:
    steps = (STEP.replace("@", str(i)).replace("#", str(i + 1)) for i in range(ops // 10))
    header = f"func.func @main(%x0: {TENSOR}, %state: {TENSOR}) -> {TENSOR}"
    return f"{header} {{{''.join(steps)}\n  func.return %x{ops // 10} : {TENSOR}\n}}"


def main() -> None:
    gc.disable()  # as verglas.compile does
    for ops in (3000, 10000, 30000):
        ir = saved.from_text(program(ops), "chain", lambda _: {})
        start = time.process_time()
        for step in (ForceFallback(("aten::sum",)), ScalarizeLists(), Partition(), Outline()):
            step.apply(Context(), ir)
        elapsed = time.process_time() - start
        print(f"{ops} ops: {elapsed:.2f} s, {elapsed / ops * 1e6:.0f} us an op", flush=True)


if __name__ == "__main__":
    main()
