"""Passes over the script and aten dialects, one a file."""

from collections.abc import Callable
from functools import partial
from pkgutil import resolve_name
from typing import Any

_CLASSES = {
    "script-unroll-named": "transforms.unroll_named:UnrollNamedLoops",
    "script-entry-points": "transforms.entry_points:EntryPoints",
    "script-inline": "transforms.inline:Inline",
    "script-peepholes": "transforms.peepholes:Peepholes",
    "script-dce": "transforms.dead_code:DeadCode",
    "script-cse": "transforms.common_subexpressions:CommonSubexpressions",
    "script-devirtualize": "transforms.devirtualize:Devirtualize",
    "script-fold-state": "transforms.fold_state:FoldState",
    "aten-fold-constants": "transforms.fold_constants:FoldConstants",
    "aten-fold-weights": "transforms.fold_weights:FoldWeights",
    "aten-fuse-linear": "transforms.fuse_linear:FuseLinear",
    "script-fold": "transforms.fold:Fold",
    "script-prune": "transforms.prune:Prune",
    "script-freeze": "transforms.freeze:Freeze",
    "script-force-fallback": "transforms.force_fallback:ForceFallback",
    "script-scalarize-lists": "transforms.scalarize_lists:ScalarizeLists",
    "script-partition": "transforms.partition:Partition",
    "script-outline": "transforms.outline:Outline",
    "script-compile": "transforms.compile:Compile",
    "lin-canonicalize": "transforms.lin_canonicalize:LinCanonicalize",
    "lin-differentiate": "transforms.lin_differentiate:LinDifferentiate",
    "lin-expand": "transforms.lin_expand:LinExpand",
    "lin-narrow": "transforms.lin_narrow:LinNarrow",
    "lin-dce": "transforms.lin_dead_code:LinDeadCode",
    "script-to-lin": "export_passes:ScriptToLin",
    "lin-to-linalg": "lowering.linalg.lin_to_linalg:LinToLinalg",
    "script-export": "export_passes:Export",
}

PASSES: dict[str, Callable[[], Any]] = {
    name: partial(resolve_name, f"verglas.{path}") for name, path in _CLASSES.items()
}
"""Every pass by name, imported when it is first asked for."""
