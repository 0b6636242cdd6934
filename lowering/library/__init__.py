"""Linked methods as a C library: the LLVM module around their kernels, and its header."""
