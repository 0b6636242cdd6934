"""Two attributes can hold one list."""

import pytest
import torch

import verglas
from tests.support import assert_same, load


class Sharing(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = [1, 2], [3, 4]

    @torch.jit.export
    def share(self):
        self.second = self.first

    def forward(self, x):
        y = x * self.first[0] + self.second[1]
        self.first[1] += 1
        self.second = [self.second[1], 7]
        return y, self.first, self.second


@pytest.mark.parametrize("backend", ["numpy", "native"])
def test_the_second_holder_gets_a_list_of_its_own(backend):
    model = torch.jit.script(Sharing())
    compiled = verglas.compile(load(model), backend=backend, require_full_compilation=True)
    for size in range(1, 7):
        if size % 3:
            model.share()
            compiled.share()
        x = torch.ones(size)
        assert_same(compiled(x.numpy()), model(x))


def sorts_sizes(x):
    sizes = [x.size(0), 3]
    sizes.sort()
    return x * sizes[0]


def test_a_list_of_sizes_that_vary_can_be_sorted():
    compiled = verglas.compile(load(sorts_sizes), backend="numpy", require_full_compilation=True)
    for size in range(1, 6):
        assert_same(compiled(torch.ones(size).numpy()), sorts_sizes(torch.ones(size)))
    assert not compiled.explain().segments[0].interpreted
