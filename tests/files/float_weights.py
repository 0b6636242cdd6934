"""Writes `tests/data/float_weights/`, when run with a version that kept int8 weights as floats.

Those are 0.1.0, which writes format 1, and the first to write format 2. The archive is kept too,
repacked without its debug records.
"""

import sys
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.ao import quantization

import verglas

X = torch.arange(24.0).sin().reshape(3, 2, 4)


class Layers(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm, self.cell = nn.LSTM(4, 3), nn.GRUCell(3, 2)
        self.wide, self.halves = nn.Linear(2, 150), nn.Linear(150, 2)

    def forward(self, x: Tensor):
        return self.halves(self.wide(self.cell(self.lstm(x)[0][-1])))


def write(folder, prefix):
    if not (archive := folder / "model.pt").exists():
        configs = dict.fromkeys(["lstm", "cell"], quantization.default_dynamic_qconfig) | {
            "wide": quantization.per_channel_dynamic_qconfig,
            "halves": quantization.float16_dynamic_qconfig,
        }
        torch.jit.trace(quantization.quantize_dynamic(Layers().eval(), configs), X).save(archive)
    verglas.load(archive).save(folder / f"{prefix}-loaded.mlir")
    verglas.compile(verglas.load(archive)).save(folder / f"{prefix}-compiled.mlir")


if __name__ == "__main__":
    write(Path(sys.argv[1]), sys.argv[2])
