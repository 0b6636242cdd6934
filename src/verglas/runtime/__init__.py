"""Runs IR: the numpy interpreter, the native engine and module state."""
