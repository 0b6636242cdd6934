"""torch's internal names, older names, and `out=` for several results."""

import pytest
import torch

import verglas
from tests.operators.scripting import script_function
from tests.support import assert_matches_torch, assert_same, load, observe

pytestmark = pytest.mark.filterwarnings("ignore:An output with one or more elements was resized")
COMPILED = """
aten._conj_copy(torch.complex(m, -m))
aten._efficientzerotensor([2, 3]) + 1
aten._is_all_true(m > -9)
aten._is_all_true(m > 0)
aten._is_any_true(m > 0)
aten._is_any_true(m > 9)
aten._prelu_kernel(m, m[0])
aten._euclidean_dist(m, m + 1)
aten._pdist_forward(m)
aten.log_sigmoid_forward(m)
[aten._pad_enum(x[0], [1, 2], mode) for mode in range(4)]
aten._masked_softmax(x, x[0, 0] > 1, 3, 0), aten._masked_softmax(x, x[:, 0, 0] > 1, 3, 1)
aten.norm_except_dim(x, 2, 0), aten.norm_except_dim(x, 1, 2), aten.norm_except_dim(x, 2, -1)
aten.norm_except_dim(m[0], 2, 0), aten._weight_norm_interface(m.clone(), m[:, :1].clone(), 0)
aten._trilinear(m, x[0], m, [1, 3], [0], [1, 2], [2, 3])
aten._weight_int8pack_mm(m.repeat(1, 4), (m * 9).char().repeat(2, 4), m[:2].flatten())
aten.flatten_dense_tensors([m, x]), aten.unflatten_dense_tensors(x.flatten(), [m, m[0]])
[aten._fft_c2c(torch.complex(m, m * m), [0, 1], n, n > 0) for n in range(3)]
[aten._fft_c2c(torch.complex(m, m * m), [1], n, n < 1) for n in range(3)]
aten._fft_r2c(x, [1, 3], 1, True), aten._fft_r2c(x, [3], 2, False)
aten._fft_c2r(torch.fft.rfft2(x), [2, 3], 2, 4), aten._fft_c2r(torch.fft.rfft(x), [3], 0, 5)
aten.thnn_conv2d(x, x, [4, 4], None, [2, 1], [1, 2])
aten._slow_conv2d_forward(x, x, [4, 4], m[0, :2], [1, 1], [1, 1])
aten.slow_conv_dilated2d(x, x[:, :, :2, :2], [2, 2], m[0, :2], [1, 1], [1, 0], [2, 1])
aten.slow_conv_transpose2d(x, x.transpose(0, 1), [4, 4], None, [2, 2], [1, 1], [1, 0], [1, 2])
aten.slow_conv3d(x[None], x[None], [3, 4, 4]), aten.slow_conv_dilated3d(x[None], x[None], [3, 4, 4])
aten.slow_conv_transpose3d(x[None], x[:, None], [3, 4, 4])
aten._embedding_bag(m, k, k[:2] - 1)[0]
aten._embedding_bag_forward_only(m, k, k[:2] - 1, False, 1, False, None, False, 1)[0]
aten._batch_norm_no_update(x, m[0, :3], None, m[1, :3], m[2, :3].abs(), 0.1, 1e-5)[0]
[aten.nll_loss_forward(m, torch.tensor([0, 1, 3, 1]), m[0].abs(), n, 3) for n in range(3)]
aten.nll_loss2d_forward(x, (x[:, 0] > 0).long(), None, 1, -100)
aten._scaled_dot_product_flash_attention_for_cpu(x, -x, x + 1, 0.0, True)
aten._scaled_dot_product_flash_attention_for_cpu(x, x, x, attn_mask=m, scale=0.3)
aten._scaled_dot_product_attention_math(x, -x, x + 1, None, 0.0, True)
aten._scaled_dot_product_attention_math(x, x[:, :1], x[:, :1], m > 0, scale=0.3, enable_gqa=True)
aten.einsum(m, [0, 30], x[0], [2, 30, 1], [1, 0]), aten.einsum(m, [27, 3]), aten.einsum(m, [1, 1])
aten._reshape_alias(m, [2, 8], [8, 1]), aten._pack_sequence(m, k, None, k)
aten._stack([m, m], 1), aten._lazy_clone(m.clone()), aten.lift(m), m.dense_dim(), m.sparse_dim()
aten.__upsample_nearest(x, None, 2), aten.__upsample_nearest(x, [3, 5]), aten.__upsample(x, 6)
aten.__upsample_bilinear(x, None, 2), aten.__upsample(x, None, 3, "bilinear", False)
aten.resize(m.t(), [3, 2]), aten.resize_as(x, m), aten.resize(m.t(), [4, 4])
aten.resize(x, [1, 2, 3, 4], memory_format=torch.channels_last)
torch.max(m, 1, max=a, max_values=i), torch.min(x, 0, min=a + 1, min_indices=i + 1), a, i
torch.sort(m, values=a, indices=i), a.size(), i.size()
torch.topk(x, 2, values=a, indices=i), torch.aminmax(m, dim=0, min=a.clone(), max=a.clone())
torch.cummax(m, 0, values=a, indices=i)
"""
INTERPRETED = """
aten._logcumsumexp(m, 1), aten.sym_stride(x), aten.sym_stride(x, 1)
aten._linalg_eigh(m)[0], aten._linalg_eigh(m, "U", False), aten._linalg_eigvals(m).abs().sum()
aten._linalg_det(m), aten._linalg_det(m.t()), aten._linalg_slogdet(m), aten._linalg_slogdet(m.t())
aten._linalg_solve_ex(m, x[1, 0]), aten._linalg_solve_ex(m.t(), x[1, 0], left=False)
aten._linalg_svd(m)[1], aten._linalg_svd(m, True, False)
torch.linalg.slogdet(m, sign=a, logabsdet=a.clone()), a
aten.uniform(m, 1.0, 2.0), aten.normal_functional(m.t()), aten.exponential(m), aten.cauchy(m), m
torch.randint_like(m, k[1]), aten.geometric(m, 0.3), aten.log_normal(m)
aten.random(m, 5), aten.random(m, -3, 9)
"""


def program(expression):
    expression = expression.replace("aten.", "torch.ops.aten.")
    lines = ["m, k = x[0, 0], torch.tensor([1, 3, 1])", "a, i = torch.empty(0), k[:0].clone()"]
    lines += ["torch.manual_seed(0)"] * ("normal" in expression or "random" in expression)
    return script_function("\n    ".join(["def f(x: Tensor):", *lines, f"return {expression}\n"]))


CALLS = [("forward", (torch.randn(2, 3, 4, 4, generator=torch.Generator().manual_seed(1)),))]


@pytest.mark.parametrize("expression", COMPILED.strip().splitlines())
def test_compiles_and_matches_torch(expression):
    function = program(expression)
    want = [{"returned": function(*CALLS[0][1]), "arguments": CALLS[0][1]}]
    model = load(function)
    assert_same(observe(model, CALLS), want)
    compiled = verglas.compile(model, "numpy", require_full_compilation=True)
    assert_same(observe(compiled, CALLS), want)


@pytest.mark.parametrize("expression", INTERPRETED.strip().splitlines())
def test_matches_torch(expression):
    program(expression)(*CALLS[0][1])  # it must not merely raise
    assert_matches_torch(program(expression), CALLS, ["load", "numpy"])
