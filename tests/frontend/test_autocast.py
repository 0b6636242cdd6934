"""Scripted autocast, against torch's default executor: the plain one ignores it."""

import io

import pytest
import torch
import torch.nn.functional as F
from torch import nn

import verglas
from tests.support import STAGES, archive_of, assert_same, at_stage, load, plain
from verglas.frontend import autocast

X = torch.linspace(-1, 1, 16).reshape(4, 4)


def check(archive, stages=("load",), folder=None, x=X):
    with torch.no_grad():
        want = torch.jit.load(io.BytesIO(archive))(x)
    for stage in stages:
        assert_same(
            at_stage(verglas.load(io.BytesIO(archive)), stage, folder)(plain(x)), want, 2e-2
        )


class Mixed(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer, self.conv, self.norm = (
            nn.Linear(4, 4),
            nn.Conv1d(4, 4, 3, bias=False),
            nn.LayerNorm(4),
        )

    def forward(self, x):
        with torch.autocast("cpu"):
            y = self.layer(x)
            kept = [
                y,
                y.relu(),
                y.softmax(0),
                torch.cat([y, y]),
                self.conv(x),
                x.double() @ x.double(),
            ]
            widened = [y + y, y * 2, y.sum(), y.exp(), F.gelu(y), self.norm(y), y.log_softmax(0)]
            chosen = [
                y.sum(0, dtype=torch.bfloat16),
                y.clone().add_(y),
                torch.einsum("ij,jk", x, x),
            ]
            with torch.autocast("cpu", enabled=False):
                chosen += [self.layer(x), y + y]
            with torch.autocast("cpu", dtype=torch.float16):
                chosen.append(self.layer(x))
            with torch.autocast("cuda", enabled=False):
                chosen.append(x @ x)
        with torch.autocast("cuda"):
            chosen += [x @ x, y + y]
        return kept, widened, chosen, self.layer(x)


def test_operands_are_cast_in_the_block_and_in_what_it_calls(tmp_path):
    check(archive_of(Mixed()), STAGES, tmp_path)


def test_a_module_that_torch_froze():
    check(archive_of(torch.jit.freeze(torch.jit.script(Mixed().eval()))))


def test_the_lists_of_operators_are_torchs():
    """Every operator that verglas has is put in a graph for torch's own pass."""
    from verglas.operators import table

    found = {"reduced": set(), "full": set()}
    for name in table.names():
        for schema in torch._C._jit_get_schemas_for_operator(name):
            if any(str(a.type) == "Tensor" for a in schema.arguments) and not schema.is_mutable:
                for precision in found.keys() & casts_of(schema):
                    found[precision].add(name)
    known = set(table.names())
    assert found["reduced"] == autocast._NARROWED & known
    assert found["full"] == (autocast._WIDENED | autocast._WIDENED_WITHOUT_DTYPE) & known


def casts_of(schema):
    graph = torch._C.Graph()
    operands = [graph.addInput() for _ in schema.arguments]
    for operand, argument in zip(operands, schema.arguments, strict=True):
        operand.setType(torch.NoneType.get() if argument.name == "dtype" else argument.type)
    node = graph.insertNode(graph.create(schema.name, operands, len(schema.returns)))
    for result in node.outputs():
        graph.registerOutput(result)
    try:
        with torch.autocast("cpu"):
            torch._C._jit_pass_autocast(graph)
    except RuntimeError:  # it is banned, or has no such overload
        return set()
    casts = (n for n in graph.nodes() if n != node and "_autocast_to_" in n.kind())
    on_cpu = (cast for cast in casts if cast.inputsAt(2).toIValue())
    return {cast.kind().split("_")[3] for cast in on_cpu}


class Switched(nn.Module):
    def forward(self, x, enabled: bool):
        with torch.autocast("cpu", enabled=enabled):
            return x @ x


def test_autocast_that_a_run_time_value_turns_on_is_refused():
    model = load(Switched())
    assert_same(model(X.numpy(), False), X @ X)
    with pytest.raises(verglas.UnsupportedError, match="autocast on the CPU"):
        model(X.numpy(), True)
