"""Every declared schema is one of torch's, in names, types, defaults, writes and results."""

import contextlib
import re
from collections import Counter

import torch

from tests.operators import unsupported
from verglas.operators import table
from verglas.operators.schema import parse_schema

DIFFERENCES = {
    **dict.fromkeys(
        ["aten::__and__", "aten::__or__", "aten::__xor__", "aten::__lshift__", "aten::__rshift__"],
        "also take a number on the left",
    ),
    **dict.fromkeys(
        ["aten::_batch_norm_with_update", "aten::_native_batch_norm_legit"],
        "share the optional statistics of batch_norm",
    ),
    **dict.fromkeys(["aten::detach_", "aten::requires_grad_"], "write nothing without autograd"),
    **dict.fromkeys(["torchvision::nms", "torchvision::roi_align"], "are not in torch itself"),
    **{
        name: "is verglas's own"
        for name in table.names()
        if name.startswith("autograd::") and table.declared(name)
    },
    "aten::frobenius_norm": "takes no dimensions in older versions of torch",
    "aten::update": "does not write its second argument",
    "prim::id": "takes a type of class that our schemas have no name for",
    "prim::shape": "is in older versions of torch",
    "prim::tolist": "has no fixed schema in torch",
}


def torch_schemas(name):
    for schema in torch._C._jit_get_schemas_for_operator(name):
        with contextlib.suppress(ValueError):  # it has a type that no archive can give
            yield parse_schema(str(schema))


def declared_schemas():
    return [schema for name in table.names() for schema in table.declared(name)]


def same_type(ours, theirs):
    """A type variable on either side stands for any type."""
    if "variable" in (ours.kind, theirs.kind):
        return True
    return (ours.kind, ours.name, len(ours.args)) == (
        theirs.kind,
        theirs.name,
        len(theirs.args),
    ) and all(map(same_type, ours.args, theirs.args))


def outline(schema):
    """What a call depends on, apart from types."""
    parameters = [(p.name, repr(p.default), p.keyword_only) for p in schema.parameters]
    return parameters, schema.variadic, len(schema.results)


def agrees(ours, theirs):
    if outline(ours) != outline(theirs):
        return False
    parameters = list(zip(ours.parameters, theirs.parameters, strict=True))
    pairs = [*parameters, *zip(ours.results, theirs.results, strict=True)]
    declares_writes = all(a.written or not b.written for a, b in parameters)
    return declares_writes and all(same_type(a.type, b.type) for a, b in pairs)


def described(schema):
    return f"{schema.name}({', '.join(f'{p.type} {p.name}' for p in schema.parameters)})"


def is_quantized(schema):
    """These take tuples where torch takes objects of packed weights."""
    return schema.name.startswith(("quantized::", "prepacked::", "aten::quantized_"))


def test_schemas_agree_with_torch():
    differing = [
        schema
        for schema in declared_schemas()
        if not is_quantized(schema)
        and not any(agrees(schema, theirs) for theirs in torch_schemas(schema.name))
    ]
    assert not [described(s) for s in differing if s.name not in DIFFERENCES]
    assert {schema.name for schema in differing} == set(DIFFERENCES)


def test_no_overload_is_declared_twice():
    counts = Counter(map(described, declared_schemas()))
    assert not [schema for schema, count in counts.items() if count > 1]


def test_what_is_unsupported_is_pinned():
    assert unsupported.singles() == unsupported.pinned(), "python -m tests.operators.unsupported"
    for reason, pattern in unsupported.FAMILIES.items():
        assert any(re.search(pattern, name) for name in unsupported.lacking()), reason
