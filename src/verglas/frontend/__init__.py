"""Reads TorchScript archives into IR."""
