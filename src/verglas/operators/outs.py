"""What torch calls the `out=` parameters of an operator."""

from __future__ import annotations

_GROUPS = {
    "values indices": "cummax cummin kthvalue median mode nanmedian sort topk",
    "max max_values": "max",
    "min min_indices": "min",
    "min max": "aminmax",
    "mantissa exponent": "frexp",
    "hist bin_edges": "histogram",
    "out indices": "adaptive_max_pool2d adaptive_max_pool3d max_pool2d_with_indices "
    "max_pool3d_with_indices",
    "output indices": "fractional_max_pool2d fractional_max_pool3d",
    "output buffer": "log_sigmoid_forward",
    "output total_weight": "nll_loss_forward nll_loss2d_forward",
    "out save_mean save_invstd": "native_batch_norm _native_batch_norm_legit",
    "out save_mean save_invstd reserve": "_batch_norm_with_update",
    "P L U": "linalg_lu lu_unpack",
    "LU pivots": "linalg_lu_factor",
    "LU pivots info": "linalg_lu_factor_ex",
    "inverse info": "linalg_inv_ex",
    "result info": "linalg_solve_ex",
    "L info": "linalg_cholesky_ex",
    "solution residuals rank singular_values": "linalg_lstsq",
    "result LU pivots": "_linalg_det",
    "sign logabsdet LU pivots": "_linalg_slogdet",
    "result LU pivots info": "_linalg_solve_ex",
    "Q R": "linalg_qr qr",
    "a tau": "geqrf",
    "X M": "triangular_solve",
    "U S V": "svd",
    "U S Vh": "linalg_svd _linalg_svd",
    "eigvals eigvecs": "linalg_eigh",
    "eigenvalues eigenvectors": "linalg_eig _linalg_eigh",
    "sign logabsdet": "linalg_slogdet slogdet",
}
_NAMES = {
    f"aten::{name}": outs.split() for outs, names in _GROUPS.items() for name in names.split()
}


def out_names(operator: str, count: int) -> list[str]:
    """For an overload with so many results."""
    return ["out"] if count == 1 else _NAMES.get(operator, [f"out{i}" for i in range(count)])
