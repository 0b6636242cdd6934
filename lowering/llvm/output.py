"""`verglas-opt -t lin-to-llvm`: prints the LLVM IR of each lowered function."""

from __future__ import annotations

from dataclasses import dataclass
from typing import IO

from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.utils.target import Target

from verglas.dialects.lin import is_lowered
from verglas.dialects.locations import described
from verglas.dialects.verification import require_weights
from verglas.errors import UnsupportedError, UsageError
from verglas.lowering.llvm.program import Program
from verglas.lowering.llvm.target import named_target


@dataclass(frozen=True)
class LinToLLVM(Target):
    name = "lin-to-llvm"

    cpu: str = "x86-64-v3"
    threads: int = 1

    def emit(self, ctx: Context, module: ModuleOp, output: IO[str]) -> None:
        require_weights(module)
        target = named_target(self.cpu)
        functions = [op for op in module.ops if isinstance(op, func.FuncOp) and is_lowered(op)]
        if not functions:
            raise UsageError(
                f"{described(module.body.block.first_op or module)}: no function has lin values, "
                "which `lin-to-llvm` takes after `script-to-lin` and before `lin-to-linalg`"
            )
        for function in functions:
            try:
                program = Program(function, target, self.threads)
            except UnsupportedError as error:
                raise UnsupportedError(f"{described(function)}: {error}") from None
            output.write(f"; kernel {function.sym_name.data!a}\n{program.text()}\n")
