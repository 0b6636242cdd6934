"""Saves of format 1, whose text names a safetensors file of its large tensors."""

from __future__ import annotations

import hashlib
import os
from pathlib import Path

from xdsl.dialects.builtin import ModuleOp, StringAttr

from verglas.dialects.literal_syntax import LiteralAttr
from verglas.errors import FormatError
from verglas.saved import container
from verglas.saved.weights import Weights

_WEIGHTS, _DIGEST = "script.weights", "script.weights_sha256"


def weights_beside(ir: ModuleOp, path: Path | None) -> Weights:
    """The file must be in the text's own folder, or in that of the link which led to the text."""
    named, digest = ir.attributes.pop(_WEIGHTS, None), ir.attributes.pop(_DIGEST, None)
    if named is None:
        return {}
    name = named.data if isinstance(named, LiteralAttr) else None
    if not isinstance(name, str) or not _is_plain_name(name):
        raise FormatError(f"the weights must be a .safetensors file beside the text, not {named}")
    if path is None:
        raise FormatError(f"the weights are in {name}, so the module must be loaded by its path")
    file = path.with_name(name)
    if not os.path.exists(file):
        file = path.resolve().with_name(name)
    try:
        with file.open("rb") as stream:
            _, weights = container.read(stream, str(file))
    except OSError as error:
        raise FormatError(
            f"cannot read {file}, the weights of {path.name}: {error.strerror}"
        ) from None
    if StringAttr(_digest(weights)) != digest:
        raise FormatError(f"{file} is damaged, or holds the weights of another save")
    return weights


def _is_plain_name(name: str) -> bool:
    return name.endswith(".safetensors") and Path(name).name == name and "\0" not in name


def _digest(weights: Weights) -> str:
    digest = hashlib.sha256()
    for name in sorted(weights):
        digest.update(name.encode(errors="surrogatepass"))
        digest.update(weights[name].data)
    return digest.hexdigest()
