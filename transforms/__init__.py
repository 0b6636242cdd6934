"""Passes over the script and aten dialects, one a file."""
