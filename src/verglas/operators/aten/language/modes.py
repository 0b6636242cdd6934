"""Global modes and devices. A model runs on the CPU, and one with autograd has its own modes."""

from __future__ import annotations

from typing import Any

from verglas.errors import require
from verglas.operators import dtypes
from verglas.operators.table import operator
from verglas.operators.tensor import Tensor, cast

CPU = "cpu"


@operator(
    "is_grad_enabled() -> bool",
    "is_autocast_enabled() -> bool",
    "is_autocast_cpu_enabled() -> bool",
    "_get_tracing_state() -> bool",
    "has_torch_function(...) -> bool",
    "is_vulkan_available() -> bool",
    "_nnpack_available() -> bool",
    "_use_cudnn_rnn_flatten_weight() -> bool",
)
def never(*_: Any) -> bool:
    return False


@operator("is_scripting() -> bool")
def always(*_: Any) -> bool:
    return True


@operator(
    "set_grad_enabled(bool val) -> ()",
    "warn(str message, int stacklevel=2) -> ()",
    "prim::AddStatValue(str key, int val) -> ()",
)
def nothing(*_: Any) -> None:
    return None


@operator("device(str a) -> Device", "device(str type, int index) -> Device")
def named_device(name: str, index: int | None = None) -> str:
    """It keeps its name, so no tensor's device equals `cuda`. Moving to it does nothing."""
    return name if index is None else f"{name}:{index}"


@operator("prim::type(Device self) -> str")
def device_type(device: str) -> str:
    return device.partition(":")[0]


@operator("prim::index(Device self) -> int?")
def device_index(device: str) -> int | None:
    return int(device.partition(":")[2]) if ":" in device else None


@operator("get_autocast_dtype(str device_type) -> ScalarType")
def autocast_dtype(device: str) -> int:
    return dtypes.BFLOAT16_CODE if device == CPU else dtypes.CODES[dtypes.FLOAT16]


_AUTOCAST = "Tensor(a) self, bool cuda_enabled, bool cpu_enabled"


@operator(f"_autocast_to_full_precision({_AUTOCAST}) -> Tensor(a)", pointwise=True)
def to_full_precision(x: Tensor, _: bool, enabled: bool) -> Tensor:
    return cast(x, dtypes.FLOAT32) if enabled and x.dtype in dtypes.HALVES else x


@operator(
    f"_autocast_to_reduced_precision({_AUTOCAST}, ScalarType cuda_dtype, ScalarType cpu_dtype)"
    " -> Tensor(a)",
    pointwise=True,
)
def to_reduced_precision(x: Tensor, _: bool, enabled: bool, __: int, code: int) -> Tensor:
    return cast(x, dtypes.from_code(code)) if enabled and x.dtype == dtypes.FLOAT32 else x


@operator("_assert_scalar(Scalar self, str assert_msg) -> ()", native=False, effect=True)
def assert_scalar(condition: Any, message: str) -> None:
    require(condition, message)
