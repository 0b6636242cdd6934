"""Reads calls from the command line, and writes their results."""

from __future__ import annotations

import ast
import io
import shlex
import zipfile
from collections.abc import Iterator, Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from verglas import writing
from verglas.dialects.literals import map_leaves
from verglas.errors import FormatError, UsageError
from verglas.module import Module
from verglas.operators import dtypes, types
from verglas.operators.dtypes import Array
from verglas.operators.types import Type
from verglas.quantized_tensor import QuantizedTensor


class Call(NamedTuple):
    method: str
    arguments: list[Any]

    def on(self, model: Any) -> Any:
        """With copies of the arrays, as a method may write to them."""
        return model[self.method](*map_leaves(_copied, self.arguments))


class _File(NamedTuple):
    array: Any


def read_calls(
    model: Module,
    method: str | None,
    values: Sequence[str] | None,
    calls: Sequence[str] | None,
    stream: bool = False,
) -> list[Call]:
    if calls and (values or method):
        raise UsageError("give either --call, or a method and its arguments")
    signatures = Module.signatures(model)
    default = Module.default_method(model)
    lines = [shlex.split(call) for call in calls or ()] or [[method or default, *(values or ())]]
    found = []
    for name, *words in (line or [""] for line in lines):
        if name not in signatures:
            raise UsageError(f"there is no method {name!r}; the model has {', '.join(signatures)}")
        wanted, arguments = signatures[name].types, list[Any]()
        for word in words:
            type_ = wanted[len(arguments)] if len(arguments) < len(wanted) else types.ANY
            arguments += map(_File, _arrays(word)) if _is_file(word) else [_literal(word, type_)]
        found += [Call(name, row) for row in _rows(arguments, stream)]
    return found


def inputs_of(examples: Sequence[Call]) -> dict[str, list[Any]]:
    """For `export` and `compile`, where `forward` includes the hooks that `__call__` adds."""
    inputs = {{"__call__": "forward"}.get(c.method, c.method): c.arguments for c in examples}
    if len(inputs) < len(examples):
        raise UsageError("give one call for each method")
    return inputs


def _rows(arguments: list[Any], stream: bool) -> Iterator[list[Any]]:
    lengths = {value.array.shape[:1] for value in arguments if isinstance(value, _File)}
    if not stream or not lengths:
        yield [value.array if isinstance(value, _File) else value for value in arguments]
        return
    if len(lengths) > 1 or () in lengths:
        raise UsageError("--stream needs array files whose first axes have one length")
    for i in range(lengths.pop()[0]):
        yield [value.array[i, ...] if isinstance(value, _File) else value for value in arguments]


def _is_file(word: str) -> bool:
    return word.lower().endswith((".npy", ".npz")) or ".npz:" in word


def _arrays(word: str) -> list[Any]:
    path, _, key = word.partition(".npz:")
    path += ".npz" * bool(key)
    try:
        content = np.load(path, allow_pickle=False)
        if isinstance(content, np.ndarray):
            return [_typed(content)]
        with content:
            if key and key not in content:
                raise UsageError(f"{path} has no array {key!r}; it has {', '.join(content)}")
            return [_typed(content[name]) for name in ([key] if key else content)]
    except UsageError:
        raise
    except (EOFError, ValueError, zipfile.BadZipFile) as error:
        raise FormatError(f"{path} is not a numpy array file: {error}") from None


def _typed(array: Array) -> Array:
    """numpy's files have no name for bfloat16, and call it two raw bytes."""
    return array.view(dtypes.bfloat16()) if array.dtype == np.dtype("V2") else array


def _literal(word: str, type_: Type) -> Any:
    if type_ in (types.STR, types.DEVICE):
        return word
    words = {"true": True, "false": False, "none": None, "inf": np.inf, "-inf": -np.inf}
    try:
        value = (
            {**words, "nan": np.nan}[word] if word in (*words, "nan") else ast.literal_eval(word)
        )
        return _with_tensors(value, type_)
    except (SyntaxError, TypeError, ValueError):
        if types.STR in type_.members:
            return word
        raise UsageError(f"cannot read {word!r} as a value of type {type_}") from None


def _with_tensors(value: Any, type_: Type) -> Any:
    """Numbers become tensors where the method wants those, as `torch.tensor` would make them."""
    type_ = types.without_none(type_)
    if type_ == types.TENSOR and value is not None:
        array = np.array(value)
        return array.astype(np.float32) if array.dtype.kind == "f" else array
    if isinstance(value, dict) and type_.kind == "dict":
        return {key: _with_tensors(item, type_.args[1]) for key, item in value.items()}
    if isinstance(value, list | tuple) and type_.kind in ("list", "tuple"):
        wanted = type_.args * len(value) if type_.kind == "list" else type_.args
        return [_with_tensors(*pair) for pair in zip(value, wanted, strict=True)]
    return value


def _copied(value: Any) -> Any:
    if isinstance(value, QuantizedTensor):
        return deepcopy(value)
    return value.copy() if isinstance(value, np.ndarray) else value


def detached(result: Any) -> Any:
    """A result that later calls cannot change."""
    return map_leaves(_copied, result)


def as_text(result: Any) -> str:
    class Shown(str):
        __repr__ = str.__str__

    def show(leaf: Any) -> Any:
        if isinstance(leaf, QuantizedTensor):
            return map_leaves(show, vars(leaf))
        if not isinstance(leaf, np.ndarray):
            return leaf
        elements = " ".join(np.array2string(leaf, separator=", ", precision=6).split())
        return Shown(f"{leaf.dtype}{list(leaf.shape)} {elements}")

    return repr(map_leaves(show, result))


def as_json(result: Any) -> Any:
    """JSON has no complex or non-finite numbers, so those are strings."""

    def convert(leaf: Any) -> Any:
        if isinstance(leaf, QuantizedTensor):
            return map_leaves(convert, vars(leaf))
        if isinstance(leaf, np.ndarray):
            elements = map_leaves(convert, leaf.tolist())
            return {"dtype": str(leaf.dtype), "shape": leaf.shape, "elements": elements}
        is_plain = isinstance(leaf, int | str | None) or (type(leaf) is float and np.isfinite(leaf))
        return leaf if is_plain else str(leaf)

    return map_leaves(convert, result)


def save_results(results: Sequence[Any], path: Path) -> None:
    """A .npy file takes the one result, or all of them stacked. In a .npz, each has its own key.

    A device or pipe with neither suffix gets the first kind if the results fit it.
    """
    given = {str(i): result for i, result in enumerate(results) if result is not None}
    arrays = dict(pair for name, result in given.items() for pair in _named(name, result))
    is_one = arrays.keys() == given.keys() and len({a.shape for a in arrays.values()}) == 1
    if path.suffix == ".npy" and not is_one:
        raise UsageError("the results do not make one array; give --output a .npz file")

    def write(stream: BinaryIO) -> None:
        if path.suffix == ".npz" or not is_one:
            np.savez(stream, **arrays)
        else:
            first, *rest = arrays.values()
            np.save(stream, np.stack([first, *rest]) if rest else first)

    with writing.output(path) as stream:
        if writing.is_stream(path):  # numpy asks a file for its position
            write(buffer := io.BytesIO())
            stream.write(buffer.getbuffer())
        else:
            write(stream)


def _named(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    value = vars(value) if isinstance(value, QuantizedTensor) else value
    if isinstance(value, list | tuple | dict):
        # By position for dicts too: a key is the model's text, and must not become a path.
        for i, item in enumerate(value.values() if isinstance(value, dict) else value):
            yield from _named(f"{name}.{i}", item)
    elif value is not None:
        yield name, np.asarray(value)
