"""Reads a TorchScript archive into IR, without importing or executing anything that it names."""

from verglas.frontend.importer import LOAD_FUNCTION, import_archive

__all__ = ["LOAD_FUNCTION", "import_archive"]
