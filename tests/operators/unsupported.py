"""The overloads in torch's own list that verglas lacks.

`python -m tests.operators.unsupported` writes those of no family below to `unsupported.txt`.
"""

import re
import textwrap
from functools import cache
from pathlib import Path

import torch

from verglas.operators import table
from verglas.operators.schema import parse_schema

PINNED = Path(__file__).with_name("unsupported.txt")
FAMILIES = {
    "only autograd or an optimizer calls it": r"backward|_foreach_|_amp_|_fused_(ada|sgd)"
    r"|_grad\b|_grad_sum|_jvp|_dual|_fw_primal|_batch_dim|prim::Autograd"
    r"|batch_norm_(elemt|\w*stats)",
    "sparse, nested or MKLDNN tensors": r"[sS]parse|coalesce|_?(c?row|c?col|::_?)(_?indices|values)"
    r"|::(_nnz|_dim[IV]|_sp\w+|h?sp?mm|sspaddmm|_to_dense|native_norm)\b|_coo\b|_csr\b|_cslt"
    r"|nested|jagged|(?i:mkldnn|onednn)",
    "for another device": r"cudnn|miopen|cufft|_mps|mps_|triton|xla|overrideable|depthwise|_thnn_"
    r"|(flash|efficient)_attention(_forward\w*)?\b|_scaled_(grouped_)?mm|_grouped_mm|mm\.dtype",
    "made as torch optimizes a graph, and never saved": r"prim::(Bail|Broadcast|Chunk|Constant"
    r"|Differentiable|Fallback|Fus|Guard|IfThen|MM|Reduction|RequiresGrad|Static|TensorExpr|Type"
    r"|Var|profile)|_ncf_|_size_if_not_equal",
    "a statement without a result, which torch drops": r"_assert_tensor|sym_constrain_range",
    "remote calls": r"rpc_|owner|to_here|local_value",
    "tests of torch": r"::_test_|_foobar|::_debug_",
    "the frontend turns it into other ops": r"::(wait|__is(not)?__)\b|\.(enum|sublist)$|prim::(Enum"
    r"|tolist|RaiseException|Tuple|Uninitialized|awaitable|unchecked_cast|ModuleContainerIndex)",
}


def is_supported(schema):
    try:
        parameters = parse_schema(str(schema)).parameters
    except ValueError:  # it has a type that we do not
        return False
    # Packed weights are tuples here, and dicts with tensor keys are lists.
    is_translated = "torch.classes" in str(schema) or re.search(r"(Dict|\()\(Tensor,", str(schema))
    overloads = table.overloads(schema.name)
    return any(is_translated or table.takes(x.schema, parameters) for x in overloads)


@cache
def lacking():
    """An operator that has no overload here goes by its name alone."""
    return {
        f"{x.name}.{x.overload_name or 'default'}" if table.overloads(x.name) else x.name
        for x in torch._C._jit_get_all_schemas()
        if x.name.startswith(("aten::", "prim::", "quantized::")) and not is_supported(x)
    }


def singles():
    return {name for name in lacking() if not any(re.search(x, name) for x in FAMILIES.values())}


def pinned():
    return {name if "::" in name else f"aten::{name}" for name in PINNED.read_text().split()}


if __name__ == "__main__":
    names = " ".join(sorted(name.removeprefix("aten::") for name in singles()))
    PINNED.write_text(textwrap.fill(names, 100) + "\n")
