"""Lowers kernels of the lin dialect to LLVM IR. `docs/native.md` describes the stages."""
