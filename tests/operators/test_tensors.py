"""Aliasing, layout, conversion, indexing and errors of tensors, against TorchScript itself."""

import numpy as np
import pytest
import torch

import verglas
from tests.operators.scripting import script_function
from tests.support import assert_matches_torch, assert_same, at_stage, load

STAGES = ("load", "numpy", "native")


def lines(text):
    return text.strip().splitlines()


def program(statements):
    """Runs `;`-separated statements on `x`, and returns the last, which is an expression."""
    *steps, result = (statement.strip() for statement in statements.split(";"))
    return script_function("\n  ".join(["def f(x):", *steps, f"return {result}\n"]))


def check(statements, stages=STAGES):
    x = torch.arange(24.0).reshape(2, 3, 4) - 5
    assert_matches_torch(program(statements), [("forward", (x,))], stages)


MAY_ALIAS = lines("""
x.view(-1, 2)
x.reshape(4, 6)
x.transpose(0, 2).reshape(-1)
x[:, :, ::2].reshape(6, 2)
x[:, 1:].flatten(1)
x[:, 1:].flatten()
x[:, :, 0].ravel()
x.unflatten(2, [2, -1]).movedim([0, 1], [-1, 0])
x[1, 2, 3]
x[:1].squeeze().t()
x.mT.contiguous()
x.contiguous()
x[None].contiguous(memory_format=torch.channels_last)
x.permute(1, 2, 0)[None].permute(0, 3, 1, 2).contiguous()
x.to(torch.float32)
x.to(torch.float32, copy=True)
x.to(torch.float64)
x.mT.to(torch.float32, memory_format=torch.contiguous_format)
x[None].permute(0, 3, 1, 2).to(torch.float32, memory_format=torch.contiguous_format)
x.type_as(x).cpu().detach().data
torch.as_tensor(x)
x.clone()
x.expand(1, 2, 3, 4)
x[:, :1].expand(2, 3, 4)[:, 2]
x.narrow(2, -3, 2)
x.split(3, 2)[1]
x.split([1, 2], 1)[1]
x.chunk(3, -1)[1]
x.tensor_split(3, 2)[2]
x.unbind(1)[2]
x.diagonal(-1, 2, 1)
x.unfold(2, 2, 2)
x.as_strided([2, 2], [5, 2])
x[1].as_strided([3], [3])
torch.atleast_3d(x[0, 0])
torch.meshgrid([x[0, 0], x[1, 0, :1]], indexing="xy")[0]
torch.view_as_real(torch.view_as_complex(x.view(-1, 2)))
x.flip(0)
x.roll(0, 0)
x.repeat(1, 1, 1)
torch.cat([x])
x[torch.tensor([1])]
x.index_select(0, torch.tensor([0, 1]))
torch.permute_copy(x, [0, 1, 2])
""")


@pytest.mark.parametrize("expression", MAY_ALIAS)
def test_writes_reach_the_argument_as_in_torch(expression):
    check(f"y = {expression}; y.add_(100); y")


LAYOUTS = lines("""
x.mT.clone()
x.mT.clone(memory_format=torch.contiguous_format)
x.permute(2, 0, 1).double()
x.permute(2, 0, 1)[::2].clone()
torch.zeros_like(x.mT)
torch.rand_like(x.mT)
x.mT.flip(0)
x.view(2, 3, 2, 2).contiguous(memory_format=torch.channels_last)
x.view(2, 3, 2, 2).to(torch.int32, memory_format=torch.channels_last)
torch.cat([x.view(2, 3, 2, 2).permute(0, 3, 1, 2)] * 2, 1)
torch.empty([2, 3, 4, 5], memory_format=torch.channels_last)
torch.empty_permuted([2, 3, 4], [2, 0, 1])
torch.empty_strided([2, 3], [1, 4])
x.new_empty_strided([2, 2], [0, 3])
x[:, :1].expand(2, 5, 4)
x[:, ::2, None]
x.mT.masked_fill(x.mT > 0, 1)
x.mT.index_put([torch.tensor([0])], torch.tensor(1.))
x.mT.scatter(0, torch.tensor([[[1]]]), 1.)
x.mT.roll(1, 0)
x.mT.tril()
x.mT[torch.tensor([1, 0])]
x.mT[:, torch.tensor([1, 0])]
x.permute(2, 1, 0)[:, torch.tensor([[1, 0], [2, 2]])]
x[:, :, torch.tensor([1, 0])]
x.mT.slice_scatter(x.mT[:1], 0, 0, 1)
""")


@pytest.mark.parametrize("expression", LAYOUTS)
def test_strides_match_torch(expression):
    check(f"y = {expression}; y.stride(), y.is_contiguous()", ["load"])


PROGRAMS = lines("""
x.size(), x.size(-1), x.dim(), x.numel(), len(x), x.dtype == torch.float32, x.element_size()
x.is_cuda, x.is_floating_point(), x.is_complex(), x.device.type, x.device.index, x.is_sparse
x.storage_offset(), x.is_contiguous(memory_format=torch.channels_last), x.is_same_size(x)
int(x[0, 0, 0] / 2), float(x[1, 1, 1:2].long()), bool(x[0, 1, 1]), x[0, 0, 0].item()
(x[0, 0, 0] > 0).item(), x[0, 0, 0].long().item() // 2, x[0, 0, 0].half().item()
y: List[List[int]] = x[0].long().tolist(); z: List[bool] = (x[0, 0] > -4).tolist(); y, z
y: List[float] = x[0, 0].tolist(); z: float = x[0, 0, 0].tolist(); y, z
torch.tensor([[1, 2], [3, 4]]), torch.tensor([0.1], dtype=torch.float64), torch.tensor([True])
torch.tensor(0.1, dtype=torch.float64), torch.tensor(3), torch.tensor(2.7, dtype=torch.int8)
torch.as_tensor(0.1, dtype=torch.float64), torch.as_tensor(1j)
a: List[int] = []; b = [torch.jit.annotate(List[bool], [])]; torch.tensor(a), torch.tensor(b)
torch.tensor([x.size(0), 7]), torch._shape_as_tensor(x), torch.tensor([[[1.5]]])
torch.full([2], 3), torch.full([2], True), torch.full([], 0.5), x.new_full([1], 2, dtype=4)
torch.arange(5), torch.arange(1, 2.5), torch.arange(7, 0, -2), torch.arange(0, 1, 0.1)
torch.arange(0.5, 3.2, dtype=torch.int32), torch.arange(2.5, dtype=torch.int64)
torch.arange(-1.5, 4.5, 1.5, dtype=torch.int64), torch.arange(3, 3), torch.range(1, 4, 1.5)
torch.linspace(-1, 1, 5), torch.linspace(0, 10, 4, dtype=torch.int64), torch.logspace(0, 1, 3)
torch.hann_window(6), torch.hann_window(5, False), torch.hann_window(1), torch.bartlett_window(5)
torch.hamming_window(6, True, 0.4), torch.blackman_window(7), torch.kaiser_window(6, False, 3.)
torch.eye(2, 3, dtype=torch.bool), torch.scalar_tensor(2), torch.tril_indices(3, 4, -1)
x.to(torch.device("cpu"), torch.int16), x.to(x > 0)
abs(x), x.resolve_conj().resolve_neg(), torch._reshape_from_tensor(x, torch.tensor([4, -1]))
y = torch.empty_strided([2, 3], [1, 4]); y.copy_(x[:, :, 0]); y[0] += 1; y
torch.ops.aten._list_to_tensor([1, 2]), torch.ops.aten._tensor_to_list(x[0, 0].int())
x.fill_(2); x[0].zero_(); x[1].copy_(torch.arange(4)); x
x[0] = 1; x[1, :, 2] = x[0, 0, :3] * 3; x[..., 0] += 2; x
x[x > 3] = 0; x[x[:, :, 0] < 0] = torch.arange(4.); x
x[x > 3] = x[x > 3] * 2; x[:, x[0] < 0] = x[:, :1, 0]; x
i = torch.tensor([[0, -1]]); x[i], x[:, i], x[i, :, i], x[:, i, i.t()], x[:, :, i], x[1, i]
i = torch.tensor([1, 0]); x[:, i, i] = torch.tensor([7., 8.]); x[i, :, i] = x[0, 0, :3] * 2; x
i = torch.tensor([1, 1, 0]); x.index_put_([i], torch.ones(4), True); x
x[x[:, 0, 0] > 0, torch.tensor([2])], x[torch.tensor(1)], x[x > 100], x[:, torch.arange(0)]
x[0].t().fill_diagonal_(9); x.view(12, 2).fill_diagonal_(7, True); x
torch.where(x > 15), x.nonzero().shape, torch.nn.functional.one_hot(x[1, 0].long())
torch.cat([x, torch.empty(0), x.long()], 1), torch.stack([x, x > 0], -1)
torch.searchsorted(x[0], x[0].flip(1) + 0.5), torch.bucketize(x, x[0, 1], right=True)
x.repeat_interleave(2, 1), x.repeat_interleave(torch.tensor([0, 2]), 0), x.roll(5)
x.half().masked_fill(x > 0, -1e4), x.byte().fill_(-1), x.masked_scatter(x > 0, x * 2)
torch.result_type(x, 1j), torch.promote_types(torch.uint8, torch.int8), x.sum_to_size(3, 1)
""")


@pytest.mark.parametrize("statements", PROGRAMS)
def test_results_match_torch(statements):
    program(statements)(torch.arange(24.0).reshape(2, 3, 4) - 5)  # it must not merely raise
    check(statements)


ANY_SIZE = lines("""
x.view(x.size(0), -1), x.reshape(-1, 2), x.flatten(1), x.unflatten(2, [2, -1]).mT.contiguous()
x[:, 1:], x[:, :-1], x[:, -2:], x[:, ::2], x[:, -1], x[1:, 1:3], x.narrow(1, 1, x.size(1) - 2)
x[:, x.size(1) // 2 :], x.chunk(2, 2)[1], x.split([1, x.size(1) - 1], 1)[1], x.squeeze(1)
x[:, :1].expand(-1, x.size(1), -1), x.repeat(1, 2, 1), x.repeat_interleave(2, 1), x.flip(1)
torch.cat([x, x[:, :1]], 1), torch.stack([x, x], 2), x.roll(1, 1), x.unfold(1, 2, 1)
torch.arange(x.size(1)), torch.arange(1, x.size(1), 2, dtype=x.dtype), torch.eye(x.size(1))
torch.zeros([x.size(1), 2]), x.new_ones(x.shape[:2]), torch.full_like(x, x.size(1))
torch.ones([x.size(1), x.size(1)]).triu(1), torch.linspace(0, 1, x.size(1)), x.diagonal(0, 0, 1)
torch.tensor([x.size(0), x.size(1)]), torch.tensor(x.size(1)), torch._shape_as_tensor(x)
i = torch.arange(x.size(1)).flip(0); x[:, i], x[:, -1 - i], x.index_select(1, i)
i = (x > 0).long(); x.gather(1, i), x.scatter_add(1, i, x), x.masked_fill(x > 0, -1)
y = x.clone(); y[:, 1:] = x[:, :-1]; y[y > 3] = 0; y[:, torch.tensor([-1])] = 2.; y
torch.meshgrid([x[:, 0, 0], x[0, :, 0]], indexing="ij")[1], x[0, :, 0].diag_embed()
x * max(x.size(1), 2), x + min(x.size(0), 100) % 3, x + abs(-x.numel()), x + sum(x.shape)
""")


@pytest.mark.parametrize("statements", ANY_SIZE)
def test_sizes_stay_symbolic(statements):
    """Full compilation fails on an operator that needs a new kernel for each of many sizes."""
    function = program(statements)
    model = verglas.compile(load(function), require_full_compilation=True)
    for size in range(5, 14):
        x = torch.arange(size * (size + 3) * 4.0).reshape(size, -1, 4).sin() * 5
        assert_same(model(x.numpy()), function(x))


ERRORS = lines("""
x.view(5, -1)
x.mT.view(-1)
x.reshape(-1, -1)
x.size(3)
x[2]
x[:, ::0]
x.narrow(1, 2, 2)
x.expand(2, 3, 5)
x.permute(0, 0, 1)
x.t()
x.split([1, 1], 1)
x.chunk(0)
x.unfold(0, 3, 1)
torch.cat([x, x[0]])
torch.stack([x, x[:1]])
x.item()
bool(x)
int(x[0, 0, 0] / 0)
y: List[int] = x[0, 0].tolist(); y
torch.tensor([[1], [2, 3]])
torch.zeros([-1])
torch.arange(3, 0)
x.half().masked_fill(x > 0, -1e9)
x.char().fill_(200)
x[:, :1].expand(2, 3, 4).add_(1)
x[0].copy_(x)
x[torch.tensor([2])]
x[torch.tensor([-3])]
x[torch.tensor([0.5])]
x[x[0] > 0]
x[0, 0, 0][x[0, 0, 0] < 0]
x.index_put([torch.tensor([0])], torch.ones(5))
x.index_select(0, torch.tensor([-1]))
x.gather(3, torch.arange(0))
x.scatter_add(3, torch.arange(0), x)
x.gather(2, torch.tensor([[[4]]]))
x.scatter(0, torch.tensor([[[0]]]), x.long())
torch.nn.functional.one_hot(torch.tensor([3]), 3)
x.masked_scatter(x > 0, x[0, 0])
torch.bernoulli(x)
torch.nn.functional.pad(x[0, :0], [1, 1], mode="reflect")
torch.nn.functional.pad(x[:, :0], [1, 1], mode="replicate")
torch.multinomial(x[0], 1)
""")


@pytest.mark.parametrize("statements", ERRORS)
def test_errors_match_torch(statements):
    with pytest.raises(RuntimeError):
        program(statements)(torch.arange(24.0).reshape(2, 3, 4) - 5)
    check(statements)


@pytest.mark.parametrize("stage", ["load", "freeze", "numpy", "native"])
@pytest.mark.parametrize("question", ["storage_offset()", "as_strided([2], [1], 12)"])
@pytest.mark.parametrize(
    "tensor",
    [
        "x.exp()[1:].select_scatter(x[0], 0, 0)",
        "x.exp()[1:].slice_scatter(x[:1])",
        "x.exp()[1:].as_strided_scatter(x[0, 0], [4], [1])",
        "torch.arange(48.0).view(4, 12)[1:]",
        "(x.exp()[1:] if x.sum() < 1 else x.sin()[1:])",
    ],
)
def test_an_offset_is_never_taken_for_zero(tensor, question, stage, tmp_path):
    model = at_stage(at_stage(load(program(f"{tensor}.{question}")), stage), "text", tmp_path)
    with pytest.raises(verglas.UnsupportedError, match="starts in its storage"):
        model(np.zeros((2, 3, 4), np.float32))


def test_an_offset_into_a_whole_result_is_right():
    check("x.exp().select_scatter(x[0], 0, 1).as_strided([2], [1], 12)")


@pytest.mark.parametrize(
    "expression",
    ["x[1].storage_offset()", "x[0].as_strided([2], [20])", "x[:, :, ::2].as_strided([2], [1])"],
)
def test_unknown_storage_is_refused(expression):
    with pytest.raises(verglas.UnsupportedError):
        load(program(expression))(np.zeros((2, 3, 4), np.float32))


@pytest.mark.parametrize("stage", STAGES)
@pytest.mark.parametrize(
    "expression",
    [
        "x % 3",
        "x.index_put([x > 0], x[0], True)",
        "z = torch.complex(x, x); torch.view_as_real(z.index_put([x > 0], z[0], True))",
    ],
)
def test_zeros_keep_their_signs(expression, stage):
    x, function = torch.tensor([3.0, -3.0, 0.0, -0.0]), program(expression)
    got = at_stage(load(function), stage)(x.numpy())
    assert got.tobytes() == function(x).numpy().tobytes()
