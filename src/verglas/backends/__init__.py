"""The built-in backends, and the class that another derives from."""

from verglas.transforms.backends import Backend

__all__ = ["Backend"]
