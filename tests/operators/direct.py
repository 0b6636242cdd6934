"""Calls one aten operator in torch and in verglas, with no archive in between."""

import warnings

import numpy as np
import pytest
import torch

from tests.support import difference, plain
from verglas.errors import ProgramError
from verglas.operators import dtypes, table, types
from verglas.operators.overload import FAILURES

dtypes.bfloat16()  # these calls bypass the argument conversion that would register it

NAN, INF = float("nan"), float("inf")
TOLERANCES = {"bfloat16": 1.6e-2, "float16": 2e-3, "float32": 2e-5, "complex64": 2e-5}
TYPES = {
    np.ndarray: types.TENSOR,
    bool: types.BOOL,
    int: types.INT,
    float: types.FLOAT,
    complex: types.COMPLEX,
    str: types.STR,
    type(None): types.NONE,
}


def rows(*cases):
    """Parametrize a test with rows of a name, arguments, and last any keywords as a dict."""
    return pytest.mark.parametrize("case", cases, ids=[case[0] for case in cases])


def randn(*shape, dtype=torch.float32):
    generator = torch.Generator().manual_seed(sum(shape) + len(shape))
    return torch.randn(shape, dtype=dtype, generator=generator)


def _split(arguments):
    has_keywords = arguments and isinstance(arguments[-1], dict)
    return (arguments[:-1], arguments[-1]) if has_keywords else (arguments, {})


def _as_operand(value):
    if isinstance(value, torch.dtype):
        return dtypes.CODES[plain(torch.empty(0, dtype=value)).dtype]
    return plain(value)


def _type_of(value):
    if isinstance(value, list):
        return types.list_of(_type_of(value[0]) if value else types.INT)
    return TYPES[type(value)]


def in_verglas(name, *arguments):
    positional, keywords = _split(arguments)
    operands = [_as_operand(x) for x in (*positional, *keywords.values())]
    call = table.resolve(f"aten::{name}", tuple(map(_type_of, operands)), tuple(keywords))
    assert call is not None, f"no overload of {name} fits"
    with np.errstate(all="ignore"):
        return call.operator.run(*call.arguments(operands))


def in_torch(name, *arguments):
    positional, keywords = _split(arguments)
    if name.endswith("_") and torch.is_tensor(positional[0]):
        positional = (positional[0].clone(), *positional[1:])
    with warnings.catch_warnings(action="ignore"):
        return plain(getattr(torch.ops.aten, name)(*positional, **keywords))


def disagreement(name, *arguments, want=None):
    """How verglas's result differs from torch's, or None."""
    want = in_torch(name, *arguments) if want is None else want
    first = want[0] if isinstance(want, list | tuple) else want
    tolerance = TOLERANCES.get(np.asarray(first).dtype.name, 1e-11)
    try:
        return difference(in_verglas(name, *arguments), want, tolerance, name)
    except (ProgramError, *FAILURES) as error:
        return f"{name} raised {error!r}"


def assert_agrees(name, *arguments):
    fault = disagreement(name, *arguments)
    assert fault is None, fault


def assert_agrees_where_defined(name, argument_lists):
    """Compare on every list of arguments that torch accepts, of which there must be some."""
    compared, faults = 0, []
    for arguments in argument_lists:
        try:
            want = in_torch(name, *arguments)
        except (RuntimeError, IndexError, TypeError, ValueError):
            continue
        compared += 1
        if fault := disagreement(name, *arguments, want=want):
            shown = [f"{x.dtype}{list(x.shape)}" if torch.is_tensor(x) else x for x in arguments]
            faults.append(f"{fault}, given {shown}")
    assert compared
    assert not faults, "\n".join(faults)


def assert_both_raise(name, *arguments):
    with pytest.raises((RuntimeError, IndexError, ValueError)):
        in_torch(name, *arguments)
    with pytest.raises((ProgramError, *FAILURES)):
        in_verglas(name, *arguments)
