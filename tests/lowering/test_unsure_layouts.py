"""Sizes of 1, and sizes that happen to be equal, change torch's strides. Code that is compiled for
all sizes must follow wherever a program can tell."""

import io
from random import Random

import pytest
import torch

import verglas
from tests.fuzz.running import archive_from
from tests.support import plain
from verglas.comparison import difference

MODULE = """\
import torch
import torch.nn.functional as F

class Model(torch.nn.Module):
    def forward(self, x):
        y = x * 1
        {body}

model = Model()
"""
STEPS = [
    "y = y.permute(0, 3, 1, 2)",
    "y = y.permute(0, 2, 3, 1)",
    "y = y.transpose(2, 3)",
    "y = y.transpose(1, 2)",
    "y = y.transpose(0, 1)",
    "y = y.reshape(y.size(0), y.size(2), y.size(1), y.size(3))",
    "y = y.reshape(y.size(1), y.size(0), y.size(3), y.size(2))",
    "y = y.flatten(2).unsqueeze(2)",
    "y = y.flatten(0, 1).unsqueeze(0)",
    "y = y[:, :, :, ::2]",
    "y = y[:, :1]",
    "y = y.contiguous()",
    "y = y.contiguous(memory_format=torch.channels_last)",
    "y = y.to(memory_format=torch.channels_last)",
    "y = y.clone()",
    "y = y[:, torch.tensor([0, 0])]",
    "y = y + 1",
    "y = y.sum(2, keepdim=True) + y",
    "y = y[:, :1] * y.transpose(2, 3).contiguous().transpose(2, 3)",
    "y = torch.cat([y, y], 1)",
    "y = torch.cat([y, y], 3)",
    "y = F.pad(y, [1, 1, 1, 0])",
    "y = F.interpolate(y, scale_factor=2.0)",
    "y = F.max_pool2d(y, 2, 1, 1)",
    "y = torch.conv2d(y, torch.ones(2, y.size(1), 2, 2), None, 1, 1)",
    "y = y * 2 if bool(y.sum() > 0) else y + 2",
    "for _ in range(x.size(0)): y = y + 1",
]
PROBES = [
    "y.contiguous().add_(1); return y.sum()",
    "y.contiguous(memory_format=torch.channels_last).add_(1); return y.sum()",
    "y.to(memory_format=torch.channels_last).add_(1); return y.sum()",
    "y.flatten(1).add_(1); return y.sum()",
    "y.flatten(2).add_(1); return y.sum()",
    "z = y.reshape(-1); y.add_(1); return z.sum()",
    "return y.is_contiguous()",
    "return y.view(-1).sum()",
]


def generated(seed):
    random = Random(seed)
    return [*random.choices(STEPS, k=random.randint(2, 4)), random.choice(PROBES)]


def check(lines, seed=0, backend="numpy", calls=14):
    archive = archive_from(MODULE.format(body="\n        ".join(lines)))
    oracle, model = torch.jit.load(io.BytesIO(archive)), verglas.load(io.BytesIO(archive))
    model = verglas.compile(model, backend, min_block_size=1)
    random = Random(seed)
    shapes = [(2, 3, 4, 5), (3, 4, 5, 2)]
    shapes += [tuple(random.choices([1, 1, 2, 3], k=4)) for _ in range(calls)]
    for shape in shapes:
        x = torch.arange(torch.Size(shape).numel()).view(shape) % 3 - 1.0
        try:
            with torch.no_grad(), torch.jit.optimized_execution(False):
                want = plain(oracle(x))
        except RuntimeError:
            continue  # a view that torch refuses at these sizes only, compiled code may carry out
        assert difference(plain(model(x.numpy())), want, 1e-4) is None, shape
    return model


FOUND = {
    "a reshape that is a view of a square": [
        "y = y.transpose(2, 3).reshape(y.size())",
        "y.contiguous().add_(1); return y.sum()",
    ],
    "one channel keeps the format": [
        "y = y.contiguous(memory_format=torch.channels_last)[:, :1]",
        "y = torch.conv2d(y, torch.ones(2, 1, 2, 2), None, 1, 1)",
        "y.contiguous().add_(1); return y.sum()",
    ],
    "an odd width hides the format": [
        "y = F.max_pool2d(y.permute(0, 3, 1, 2)[:, :, :, ::2], 2, 1, 1)",
        "z = y.reshape(-1); y.add_(1); return z.sum()",
    ],
    "a view gives single axes torch's strides": [
        "y = y[:, :, :, ::2] + 1",
        "y = y.reshape(y.size(0), y.size(2), y.size(1), y.size(3))",
        "y.to(memory_format=torch.channels_last).add_(1); return y.sum()",
    ],
    "a reshape gives an axis that is 1 only now its stride": [
        "y = torch.conv2d(y.permute(0, 3, 1, 2), torch.ones(2, y.size(3), 1, 1)).contiguous()",
        "y = y.flatten(2).transpose(1, 2).contiguous().transpose(1, 2).reshape(y.size())",
        "return torch.conv2d(y, torch.ones(2, 2, 2, 2), None, 1, 1).is_contiguous()",
    ],
    "an index passes no axis of size 1": [
        "y = y.permute(3, 0, 1, 2)[:, torch.tensor([0, 0])]",
        "y.contiguous().add_(1); return y.sum()",
    ],
    "a view of fixed size has strides that vary": [
        "return y[0, 0, 0].repeat(3, 1)[:, -1].view(3, 1, 1)"
    ],
    "through a list": [
        "ys = [y.transpose(2, 3).reshape(y.size()) for _ in range(x.size(0))]",
        "y = ys[-1] + 1",
        "y.contiguous().add_(1); return y.sum()",
    ],
}


@pytest.mark.parametrize("backend", ["numpy", "native"])
@pytest.mark.parametrize("name", FOUND)
def test_programs_that_can_tell(name, backend):
    check(FOUND[name], backend=backend, calls=20 if backend == "numpy" else 5)


@pytest.mark.parametrize("seed", range(40))
def test_generated_programs(seed):
    check(generated(seed), seed)


def test_a_program_that_cannot_tell_is_compiled_once_for_all_sizes():
    lines = [
        "y = torch.conv2d(y.permute(0, 3, 1, 2).sum(1, keepdim=True), torch.ones(2, 1, 1, 1))",
        "y = y.transpose(1, 2).reshape(y.size(0), y.size(2), 2 * y.size(3)).contiguous() + 1",
        "return y.flatten(1).relu_().view(-1)",
    ]
    assert check(lines).explain().compilations == 2


IMAGE = "y = torch.conv2d(y.permute(0, 3, 1, 2), torch.ones(2, y.size(3), 2, 2), None, 1, 1)"
HEADS = "y = y.unsqueeze(-1).repeat(1, 1, 1, 1, 8).flatten(1, 3).unflatten(2, [2, 4])"
ORDINARY = {
    "a feature map and its tokens": [IMAGE, "return y, y.flatten(2).transpose(1, 2)"],
    "a part of a feature map": [IMAGE, "return y[:, :1].flatten(2)"],
    "boxes that are decoded in place": [
        IMAGE,
        "y = y.permute(0, 2, 3, 1)[..., :1].reshape(-1, 1); y += 1; return y",
    ],
    "focus": ["y = torch.cat([y[:, :, ::2], y[:, :, ::2]], 1)", "return y, y.flatten(1)"],
    "noise that is not seeded": [IMAGE, "return y + (torch.rand_like(y) > 1)"],
    "keys that are scaled in place": [
        HEADS,
        "y = y.transpose(1, 2).contiguous(); y = torch.cat([y, y], 2)",
        "y.flatten(0, 1).mul_(2); return y",
    ],
    "a test before contiguous": [
        IMAGE,
        "if not y.is_contiguous(): y = y.contiguous()",
        "return y.view(-1)",
    ],
    "merged heads": [
        HEADS,
        "y = y.transpose(1, 2).contiguous().transpose(1, 2).flatten(2) + 1",
        "y.flatten(0, 1).mul_(2); return y",
    ],
    "rotary halves": [
        HEADS,
        "y = torch.cat([y[..., ::2], y[..., 1::2]], -1)",
        "y.flatten(0, 1).mul_(2); return y",
    ],
}


@pytest.mark.parametrize("name", ORDINARY)
def test_ordinary_models_have_one_function_for_all_sizes(name, tmp_path):
    assert check(ORDINARY[name]).explain().compilations == 2
    archive = archive_from(MODULE.format(body="\n        ".join(ORDINARY[name])))
    inputs, dynamic = {"forward": (torch.ones(2, 3, 4, 5).numpy(),)}, {"forward": {"x": [0, 1, 2]}}
    verglas.export(verglas.load(io.BytesIO(archive)), tmp_path / "model.mlir", inputs, dynamic)


def test_a_write_on_a_later_way_out_is_not_missed():
    lines = FOUND["a reshape that is a view of a square"][:1]
    lines += ["z = y.flatten(1)", "if x.size(0) > 2: return [y, z]"]
    check([*lines, "z.add_(1); return [y.sum()]"], calls=30)


def test_a_seeded_draw_follows_torchs_strides():
    lines = ["y = y.transpose(2, 3).reshape(y.size())", "return torch.rand_like(y)"]
    check(["torch.manual_seed(1)", *lines], calls=20)
