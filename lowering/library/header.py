"""A library's header, for C99 and C++."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator, Mapping

from verglas.lowering.library.interface import MESSAGES, Function, Interface, Passed
from verglas.lowering.library.names import comment
from verglas.lowering.llvm.target import Target
from verglas.lowering.methods.linking import Form
from verglas.operators import dtypes

_TYPES = {
    **{"float32": "float", "float64": "double", "complex64": "float", "complex128": "double"},
    **{"float16": "uint16_t", "bfloat16": "uint16_t", "bool": "bool"},
}
_TEMPLATE = """\
/* Made by verglas for {target}.
 *
 * A stream is a block of the caller's memory, aligned to 64 bytes, with all state and scratch. It
 * holds no addresses, so a copy of the whole block is a stream too. Use each from one thread at a
 * time. No function allocates, locks or makes a system call.
 *
 * Tensors are row-major. A function gives 0 or a status. One that fails has changed neither the
 * state nor the results. */
#ifndef VERGLAS_{prefix}_H
#define VERGLAS_{prefix}_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {{
#endif

/* Any other status is an error that the model raised. */
enum {{
{statuses}
}};

/* The bytes that a stream needs for the example inputs.{growth} */
size_t {prefix}_size(void);

/* Starts a stream, with the state that the model had when it was built. */
int {prefix}_init(void *stream, size_t bytes);

/* Tells a stream that it has been copied to the start of a larger block. */
int {prefix}_resize(void *stream, size_t bytes);

/* The message for a status, in UTF-8. It lasts as long as the program. */
const char *{prefix}_error(int status);
{parallel_for}
{functions}

#ifdef __cplusplus
}}
#endif
#endif
"""
_GROWTH = " Other data, or later calls, may need more."
_PARALLEL_FOR = """
/* Calls work(job, first, end), on any threads, for ranges that cover 0 to count once. It returns
 * when all have. */
typedef void {prefix}_parallel_for(
    void *context, void (*work)(void *job, int64_t first, int64_t end), void *job, int64_t count);
"""


def header(
    interface: Interface,
    target: Target,
    fixed: Mapping[str, Mapping[str, object]],
    may_grow: bool,
) -> str:
    """`fixed` has, by method and name, the arguments that are not passed."""
    prefix, functions = interface.prefix, interface.functions
    statuses = [f"  /* {MESSAGES[x]} */\n  {prefix}_{x.name} = {x.value}" for x in MESSAGES]
    is_parallel = any(function.parallel_name for function in functions.values())
    return _TEMPLATE.format(
        prefix=prefix,
        target=target.triple + f" ({target.cpu})" * target.cpu.startswith("x86"),
        statuses=",\n".join(statuses),
        growth=_GROWTH * may_grow,
        parallel_for=_PARALLEL_FOR.format(prefix=prefix) * is_parallel,
        functions="\n\n".join(
            "\n".join(_declared(prefix, name, x, fixed[name])) for name, x in functions.items()
        ),
    )


def _declared(
    prefix: str, method: str, function: Function, fixed: Mapping[str, object]
) -> Iterator[str]:
    notes = [_described(x) for x in function.arguments]
    notes += [f"{name} is fixed at {textwrap.shorten(ascii(x), 60)}" for name, x in fixed.items()]
    notes += [
        _described(x) + ", in the stream until its next call" * bool(x.axes)
        for x in function.results
    ]
    yield "\n *   ".join([f"/* The method {comment(method)}.", *map(comment, notes)]) + " */"
    parameters = [*_parameters(function)]
    yield _prototype(function.name, ["void *stream", *parameters])
    if function.parallel_name:
        pool = [f"{prefix}_parallel_for *parallel_for", "void *context"]
        yield _prototype(function.parallel_name, ["void *stream", *pool, *parameters])


def _prototype(name: str, parameters: list[str]) -> str:
    line = f"int {name}({', '.join(parameters)});"
    return line if len(line) <= 100 else f"int {name}(\n    " + ",\n    ".join(parameters) + ");"


def _described(passed: Passed) -> str:
    name, form, origin = passed
    item = f", item {origin}" * bool(origin)
    if form.number:
        return f"{name}: {form.number.__name__}{item}"
    shape = [f"{name}_dim{axis}" if n is None else str(n) for axis, n in enumerate(form.shape)]
    parts = ", as pairs of real and imaginary parts" * dtypes.is_complex(form.dtype)
    return f"{name}: {form.dtype.name}[{', '.join(shape)}]{item}{parts}"


def _type(form: Form) -> str:
    return "bool" if form.number is bool else _TYPES.get(form.dtype.name, f"{form.dtype.name}_t")


def _parameters(function: Function) -> Iterator[str]:
    for x in function.arguments:
        yield f"{_type(x.form)} {x.name}" if x.form.number else f"const {_type(x.form)} *{x.name}"
        yield from (f"int64_t {x.name}_dim{axis}" for axis in x.axes)
    for x in function.results:
        yield f"const {_type(x.form)} **{x.name}" if x.axes else f"{_type(x.form)} *{x.name}"
        yield from (f"int64_t *{x.name}_dim{axis}" for axis in x.axes)
