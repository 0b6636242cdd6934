"""Images whose sizes change keep the memory format that torch reads from their strides."""

import io
from random import Random

import numpy as np
import pytest
import torch

import verglas
from tests.support import archive_of, assert_same, load, plain


class Formats(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = torch.nn.Conv2d(4, 6, 1)

    def forward(self, image):
        joined, filtered = torch.cat([image, image.neg()]), self.conv(image)
        return joined, filtered, joined.is_contiguous(), filtered.is_contiguous()


ARRANGEMENTS = {
    "channels last": lambda pixels: pixels.transpose(0, 3, 1, 2),
    "numpy's new batch axis": lambda pixels: pixels[0].transpose(2, 0, 1)[None],
    "torch's new batch axis": lambda pixels: (
        torch.from_numpy(pixels)[0].permute(2, 0, 1).unsqueeze(0).numpy()
    ),
}


@pytest.mark.parametrize("backend", ["numpy", "native"])
@pytest.mark.parametrize("names", [*([name] for name in ARRANGEMENTS), list(ARRANGEMENTS)], ids=str)
def test_format_of_results(names, backend):
    reference = torch.jit.script(Formats())
    model = verglas.compile(verglas.load(io.BytesIO(archive_of(reference))), backend=backend)
    random = Random(0)
    for shape in [(1, 2, 2), (2, 1, 3), (2, 3, 1), (1, 3, 3), (1, 1, 2), (2, 2, 4), (1, 5, 2)] * 2:
        pixels = np.random.default_rng(0).normal(size=(*shape, 4)).astype(np.float32)
        image = ARRANGEMENTS[random.choice(names)](pixels)
        with torch.no_grad():
            assert_same(model(image), plain(reference(torch.from_numpy(image))))


class Widened(torch.nn.Module):
    def forward(self, x):
        y = torch.conv2d(x, torch.ones(2, x.size(1), 2, 2), None, 1, 1)
        y.flatten(1).add_(1)  # which reaches y only if it is row-major
        return y


@pytest.mark.parametrize("backend", ["numpy", "native"])
def test_an_image_that_is_dense_in_both_formats_keeps_its_own(backend):
    oracle = torch.jit.script(Widened())
    model = verglas.compile(load(oracle), backend, require_full_compilation=True)
    for channels, side in (3, 2), (3, 3), (3, 1), (1, 3), (1, 1):
        usual = torch.ones(2, channels, side, side)
        for x in usual, torch.ones(2, side, side, channels).permute(0, 3, 1, 2), usual:
            assert_same(model(x.numpy()), oracle(x))
