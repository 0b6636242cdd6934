"""A tensor that a loop appends to has its room beforehand, so upstream can bufferize the loop."""

import pytest
import torch
from torch import Tensor, nn

from tests.export.exporting import assert_exports, noise
from tests.export.upstream import CHECKING, needs_runner


class Appending(nn.Module):
    @torch.jit.export
    def always(self, x: Tensor):
        outs, sums, h = [], [x.sum(0)], x.new_zeros([3])
        for t in range(x.size(0)):
            h = (h + x[t]).tanh()
            outs.append(h)
            sums.append(sums[-1] + h)
        return torch.stack(outs), torch.stack(sums)

    @torch.jit.export
    def at_times(self, x: Tensor):
        kept = x.sum(0)
        for t in range(1, x.size(0)):
            if bool(x[t, 0] > 0):
                kept = torch.cat([kept, x[t], kept.sum(0, True)])
        return kept

    @torch.jit.export
    def until(self, x: Tensor):
        kept = [-1]
        for t in range(x.size(0)):
            if bool(x[t, 0] < -0.5):
                continue
            kept.append(t)
            if len(kept) == 6:
                break
        return torch.tensor(kept)

    @torch.jit.export
    def nested(self, x: Tensor):
        outs = []
        for t in range(x.size(0)):
            inner = [x[t]]
            for _ in range(t):
                inner.append(inner[-1].sin())
            outs.append(torch.stack(inner).sum(0))
        return torch.stack(outs)

    @torch.jit.export
    def without_limit(self, x: Tensor):
        outs = [x[0]]
        for _ in range(1 << 40):
            outs.append(outs[-1] * 0.5)
            if bool(outs[-1].abs().max() < 0.01):
                break
        return torch.stack(outs)


def exported(method, path, **runners):
    calls = [(method, (noise(n, 3, seed=n),)) for n in (4, 1, 2, 30)]
    return assert_exports(Appending(), calls, path, dynamic={method: {0: [0]}}, **runners)


@needs_runner
@pytest.mark.parametrize("method", ["always", "at_times", "until", "nested"])
def test_upstream_runs_a_loop_that_appends(method, path):
    exported(method, path, pipeline=CHECKING, iree=True)


def test_no_room_is_made_for_a_limit_that_means_never(path):
    assert "insert_slice" not in exported("without_limit", path, iree=True)
