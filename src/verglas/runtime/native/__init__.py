"""Runs kernels of the lin dialect as machine code."""

from verglas.runtime.native.kernel import compile_kernel

__all__ = ["compile_kernel"]
