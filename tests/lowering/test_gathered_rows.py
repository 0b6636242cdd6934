"""A reduction of each row is made only for the rows that are then picked."""

import torch
from torch import nn

from tests.support import assert_matches_torch


class Detector(nn.Module):
    def forward(self, logits, scores, count: int):
        best, labels = logits.max(1)
        spread = (logits - logits[0]).abs().sum(1)
        index = scores.topk(count)[1]
        return best[index], labels[index], spread[index - 1], logits.argmin(1)[index + count]


def test_rows_with_ties_nan_and_bad_indices():
    generator, calls = torch.Generator().manual_seed(0), []
    for rows, count in [(40, 1), (40, 3), (40, 0), (40, 40), (9, 2), (1, 1), (33, 5), (0, 0)]:
        logits = torch.randint(3, (rows, 6), generator=generator).float()
        logits[1::4, 2] = torch.nan
        calls.append(("forward", (logits, -torch.arange(rows).float(), count)))
    assert_matches_torch(Detector(), calls, stages=("numpy", "native"))
