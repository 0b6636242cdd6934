"""Operators that cut a tensor into a list of views."""

from __future__ import annotations

from itertools import accumulate, pairwise

from verglas.errors import require
from verglas.operators import dtypes
from verglas.operators.aten.views import ranked_axis, sliced, view_and_copy
from verglas.operators.symbolic import greatest, known, least
from verglas.operators.table import operator
from verglas.operators.tensor import Tensor


@view_and_copy("split_with_sizes(Tensor(a) self, int[] split_sizes, int dim=0) -> Tensor(a)[]")
@operator(
    "split(Tensor(a) self, int[] split_size, int dim=0) -> Tensor(a)[]",
    "unsafe_split_with_sizes(Tensor(a) self, int[] split_sizes, int dim=0) -> Tensor(a)[]",
)
def split_with_sizes(x: Tensor, sizes: list[int], dim: int) -> list[Tensor]:
    axis = ranked_axis(x, dim)
    total = x.shape[axis]
    require(sum(sizes) == total, f"split sizes {sizes} do not sum to the size {total}")
    starts = accumulate(sizes, initial=0)
    return [x.narrow(axis, start, size) for start, size in zip(starts, sizes, strict=False)]


@view_and_copy("split(Tensor(a) self, int split_size, int dim=0) -> Tensor(a)[]")
@operator("unsafe_split(Tensor(a) self, int split_size, int dim=0) -> Tensor(a)[]")
def split(x: Tensor, size: int, dim: int) -> list[Tensor]:
    total = x.shape[ranked_axis(x, dim)]
    require((size > 0) | ((size == 0) & (total == 0)), "split_size must be positive")
    sizes = [size] * (greatest(total - 1, 0) // greatest(size, 1))
    return split_with_sizes(x, [*sizes, total - sum(sizes)], dim)


@operator(
    "chunk(Tensor(a) self, int chunks, int dim=0) -> Tensor(a)[]",
    "unsafe_chunk(Tensor(a) self, int chunks, int dim=0) -> Tensor(a)[]",
)
def chunk(x: Tensor, chunks: int, dim: int) -> list[Tensor]:
    total = x.shape[ranked_axis(x, dim)]
    require(chunks > 0, "chunk expects `chunks` to be greater than 0")
    size = (total + chunks - 1) // chunks
    if not known(total % chunks == 0):  # rounding up may leave nothing for the last ones
        while ((chunks - 1) * size >= total) & (total > 0):
            chunks -= 1
    return split_with_sizes(x, [*[size] * (chunks - 1), total - (chunks - 1) * size], dim)


@operator(
    "tensor_split(Tensor(a) self, int sections, int dim=0) -> Tensor(a)[]",
    "tensor_split(Tensor(a) self, int[] indices, int dim=0) -> Tensor(a)[]",
)
def tensor_split(x: Tensor, cuts: int | list[int], dim: int) -> list[Tensor]:
    total = x.shape[ranked_axis(x, dim)]
    if not isinstance(cuts, list):
        require(cuts > 0, "number of sections must be larger than 0")
        cuts = [i * (total // cuts) + least(i, total % cuts) for i in range(1, cuts)]
    return [sliced(x, dim, start, end) for start, end in pairwise([0, *cuts, total])]


@operator(
    "tensor_split(Tensor(a) self, Tensor tensor_indices_or_sections, int dim=0) -> Tensor(a)[]",
)
def tensor_split_at(x: Tensor, cuts: Tensor, dim: int) -> list[Tensor]:
    require(cuts.dtype == dtypes.INT64 and cuts.ndim <= 1, "expected 0-D or 1-D long indices")
    return tensor_split(x, cuts.tolist(), dim)


def _register_even_split(name: str, least_rank: int, dim: int) -> None:
    @operator(
        f"{name}(Tensor(a) self, int sections) -> Tensor(a)[]",
        f"{name}(Tensor(a) self, int[] indices) -> Tensor(a)[]",
    )
    def split_evenly(x: Tensor, cuts: int | list[int]) -> list[Tensor]:
        require(x.ndim >= least_rank, f"{name} requires at least {least_rank} dimensions")
        axis = min(dim, x.ndim - 1)
        even = isinstance(cuts, list) or (cuts > 0 and x.shape[axis] % cuts == 0)
        require(even, f"{name}: the size is not divisible by the number of sections")
        return tensor_split(x, cuts, axis)


_register_even_split("hsplit", 1, 1)
_register_even_split("vsplit", 2, 0)
_register_even_split("dsplit", 3, 2)


@view_and_copy("unbind(Tensor(a) self, int dim=0) -> Tensor(a)[]")
def unbind(x: Tensor, dim: int) -> list[Tensor]:
    axis = ranked_axis(x, dim)
    return [x.select(axis, index) for index in range(x.shape[axis])]
