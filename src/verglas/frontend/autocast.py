"""`with torch.autocast("cpu")`, as torch's default executor follows it.

That casts the operands of certain operators, in the block and in all that it calls. Its lists are
not those of eager torch. Autocast for another device leaves tensors on the CPU alone.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from xdsl.ir import Block

from verglas.dialects.script import UNKNOWN, CastOp
from verglas.frontend.emitter import NONE, Emitter, Item, Value, known, literal
from verglas.operators import dtypes, types

if TYPE_CHECKING:
    from verglas.frontend.expressions import Expressions

_CLASSES = {
    "torch.amp.autocast_mode.autocast": None,
    "torch.autocast_mode.autocast": None,
    "torch.cpu.amp.autocast_mode.autocast": "cpu",
    "torch.cuda.amp.autocast_mode.autocast": "cuda",
}
"""With the device, if the class has its own."""
_SETTINGS = {
    **dict.fromkeys(["device_type", "device"], "device"),
    **dict.fromkeys(["enabled", "_enabled"], "enabled"),
    **dict.fromkeys(["dtype", "fast_dtype"], "dtype"),
}
"""By the name of a parameter, or of a field where freezing has inlined `__init__`."""
_DTYPES: dict[object, int] = {
    None: dtypes.BFLOAT16_CODE,
    **{
        code: code
        for code in (
            dtypes.BFLOAT16_CODE,
            *map(dtypes.CODES.__getitem__, (dtypes.FLOAT16, dtypes.FLOAT32, dtypes.FLOAT64)),
        )
    },
}


def _operators(names: str) -> frozenset[str]:
    return frozenset(f"aten::{name}" for name in names.split())


_NARROWED = _operators("""
    _convolution addbmm addmm addmv addr baddbmm bmm conv1d conv2d conv3d conv_tbc
    conv_transpose1d convolution gru_cell linear lstm_cell matmul mm mv prelu rnn_relu_cell
    rnn_tanh_cell
""")
_WIDENED = _operators("""
    acos add addcdiv addcmul asin atan2 bilinear binary_cross_entropy_with_logits cdist cosh
    cosine_embedding_loss cosine_similarity cross dist div dot equal erfinv exp expm1 frobenius_norm
    gelu group_norm hinge_embedding_loss index_put kl_div l1_loss layer_norm log log10 log1p log2
    logsumexp margin_ranking_loss mse_loss mul multi_margin_loss multilabel_margin_loss
    native_layer_norm nll_loss nll_loss2d nuclear_norm pdist pow reciprocal renorm rsqrt sinh
    smooth_l1_loss soft_margin_loss softplus sub tan tensordot triplet_margin_loss
""")
_WIDENED_WITHOUT_DTYPE = _operators("cumprod cumsum log_softmax prod sum")


def note_setting(manager: Item, name: str, item: Item) -> None:
    """Remembers what is given to an object, if it is an autocast manager."""
    if isinstance(manager, Value) and manager.type.name in _CLASSES and name in _SETTINGS:
        value = UNKNOWN if types.is_mutable(item.type) else literal(item)
        manager.settings = {**(manager.settings or {}), _SETTINGS[name]: value}


def dtype_within(emitter: Expressions, manager: Value) -> int | None:
    """The code of the dtype that operators narrow to in a `with` block, if they do."""
    if manager.type.name not in _CLASSES:
        return emitter.autocast
    settings = manager.settings or {}
    device = _CLASSES[manager.type.name] or settings.get("device", UNKNOWN)
    enabled, dtype = settings.get("enabled", UNKNOWN), settings.get("dtype", UNKNOWN)
    if device not in ("cpu", UNKNOWN) or (enabled is False and emitter.autocast is None):
        return emitter.autocast
    if device == "cpu" and enabled is False:
        return None
    if device == "cpu" and enabled is True and dtype in _DTYPES:
        return _DTYPES[dtype]
    _refuse_if_it_matters(emitter, manager)
    return emitter.autocast


def _refuse_if_it_matters(emitter: Expressions, manager: Value) -> None:
    device = emitter.attribute(manager, "device")
    matters = emitter.operator("aten::eq", [device, known("cpu")])
    if emitter.autocast is None:
        matters = emitter.operator(
            "aten::__and__", [matters, emitter.attribute(manager, "_enabled")]
        )
    test = emitter.ssa(matters, types.BOOL)
    with emitter.inside(Block()) as refusal:
        emitter.unsupported("autocast on the CPU with arguments that are not constants")
    emitter.branch(test, [(refusal, []), (Block(), [])])


def operands(emitter: Emitter, name: str, items: list[Item], keywords: list[str]) -> list[Item]:
    """The operands of an operator under autocast."""
    assert emitter.autocast is not None
    flags: list[Item] = [known(False), known(True)]
    if name in _NARROWED:
        cast = "aten::_autocast_to_reduced_precision"
        flags += [known(dtypes.CODES[dtypes.FLOAT16]), known(emitter.autocast)]
    elif name in _WIDENED or (
        name in _WIDENED_WITHOUT_DTYPE and not _has_dtype(name, items, keywords)
    ):
        cast = "aten::_autocast_to_full_precision"
    else:
        return items
    if "out" in keywords:
        return items

    def converted(item: Item) -> Item:
        if item.type == types.TENSOR:
            return emitter.operator(cast, [item, *flags])
        if item.type != types.optional(types.TENSOR):
            return item
        # torch casts it if inlining shows it to be a tensor, and otherwise fails on the mismatch.
        is_none = emitter.ssa(emitter.operator("aten::__is__", [item, NONE]), types.BOOL)
        with emitter.inside(Block()) as given:
            tensor = emitter.result(CastOp.of([emitter.ssa(item)], types.TENSOR), types.TENSOR)
            result = converted(tensor)
        return emitter.branch(is_none, [(Block(), [NONE]), (given, [result])])[0]

    return list(map(converted, items))


def _has_dtype(name: str, items: list[Item], keywords: list[str]) -> bool:
    named = dict(zip(reversed(keywords), reversed(items), strict=False))
    is_third = name == "aten::log_softmax" and len(items) - len(keywords) == 3
    given = items[2] if is_third else named.get("dtype")
    return given is not None and given.type != types.NONE
