"""A metaclass for abstract classes that the compiler tests for millions of times."""

from abc import ABCMeta


class Concrete(ABCMeta):
    """Nothing registers as a virtual subclass of ours, so `isinstance` can take the quick way."""

    __instancecheck__ = type.__instancecheck__
