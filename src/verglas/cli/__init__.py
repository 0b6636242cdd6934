"""The `verglas` and `verglas-opt` commands."""
