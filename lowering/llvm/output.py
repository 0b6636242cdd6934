"""`verglas-opt -t lin-to-llvm`: prints the LLVM IR of each lowered function."""

from __future__ import annotations

from dataclasses import dataclass
from typing import IO

from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.utils.target import Target

from verglas.dialects.lin import is_lowered
from verglas.lowering.llvm.program import Program
from verglas.lowering.llvm.target import named_target


@dataclass(frozen=True)
class LinToLLVM(Target):
    name = "lin-to-llvm"

    cpu: str = "x86-64-v3"
    threads: int = 1

    def emit(self, ctx: Context, module: ModuleOp, output: IO[str]) -> None:
        for op in module.ops:
            if isinstance(op, func.FuncOp) and is_lowered(op):
                program = Program(op, named_target(self.cpu), self.threads)
                output.write(f"; kernel {op.sym_name.data!a}\n{program.text()}\n")
