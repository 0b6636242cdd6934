"""A compiler for TorchScript models that needs no torch."""
