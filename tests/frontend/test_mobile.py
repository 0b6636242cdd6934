"""The output of `optimize_for_mobile`. This torch cannot write it, so the tests do."""

import pytest
import torch
from torch import nn

from tests.frontend.archives import loaded, records_of, zipped
from tests.support import STAGES, archive_of, assert_same, at_stage

CODE = """\
class Layer(Module):
  context : __torch__.torch.classes.xnnpack.{}OpContext
  def forward(self: __torch__.Layer, x: Tensor) -> Tensor:
    return ops.prepacked.{}_clamp_run(x, self.context)
"""


class Holder(nn.Module):
    def __init__(self, context):
        super().__init__()
        self.context = context


def as_mobile(kind, operator, context):
    """The last attribute of a holder becomes the state of an XNNPACK object."""
    records = records_of(archive_of(Holder(context)))
    head, key, state = records["data.pkl"].partition(b"X\x07\0\0\0context")
    head = b"\x80\x02c__torch__\nLayer\n" + head.split(b"\n", 2)[2]
    start = f"c__torch__.torch.classes.xnnpack\n{kind}OpContext\n".encode() + b")\x81"
    data = head + key + start + state[: state.rindex(b"ub")] + b"bub."
    return zipped(records | {"data.pkl": data, "code/__torch__.py": CODE.format(kind, operator)})


def cases():
    layer = nn.Linear(5, 3)
    yield "Linear", "linear", layer, (), (None, None)
    layer = nn.Conv2d(4, 6, 3, (2, 1), (1, 2), (1, 2), 2)
    yield "Conv2d", "conv2d", layer, ([2, 1], [1, 2], [1, 2], 2), (0.0, 0.5)
    layer = nn.ConvTranspose2d(4, 6, 3, (2, 3), (1, 0), (0, 1), 2, False, (2, 1))
    settings = [2, 3], [1, 0], [0, 1], [2, 1], 2
    yield "TransposeConv2d", "conv2d_transpose", layer, settings, (0, None)


@pytest.mark.parametrize(("kind", "operator", "layer", "settings", "bounds"), list(cases()))
def test_layer(kind, operator, layer, settings, bounds, tmp_path):
    bias = None if layer.bias is None else layer.bias.detach()
    content = as_mobile(kind, operator, (layer.weight.detach(), bias, *settings, *bounds))
    x = torch.randn(2, 4, 6, 5)
    want = layer(x) if bounds == (None, None) else layer(x).clamp(*bounds)
    for stage in STAGES:
        assert_same(at_stage(loaded(content), stage, tmp_path)(x.numpy()), want)
