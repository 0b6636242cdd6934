"""The model of the saves in `tests/data/format1`, which verglas 0.1.0 wrote by running this file.

The save with a colon in its name is zipped, as Windows could not check it out.
"""

import io
import sys
import tempfile
import zipfile
from pathlib import Path

import torch
from torch import Tensor, nn

import verglas

X = torch.linspace(-1, 1, 20)
COLON = "state-2027-01-04T12:30:00.mlir"


def wave(*shape):
    count = torch.Size(shape).numel()
    return ((torch.arange(count) * 37 % 64 - 32) / 64).reshape(shape)


class Kept(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = nn.Linear(20, 20), nn.Linear(20, 20, bias=False)
        self.first.weight, self.first.bias = nn.Parameter(wave(20, 20)), nn.Parameter(wave(20))
        self.second.weight = self.first.weight
        tape = torch.zeros(300)
        self.register_buffer("tape", tape)
        self.register_buffer("window", tape[10:50:2])
        self.register_buffer("halves", wave(600).bfloat16())
        self.register_buffer("phases", torch.complex(wave(10, 15), -wave(10, 15)).t())
        self.calls, self.label = 0, "gelé ❄"
        self.history = [torch.zeros(1)]

    def forward(self, x: Tensor) -> tuple[Tensor, int, Tensor]:
        self.calls += 1
        self.tape[:20].add_(self.first(x).tanh())
        self.history.append(self.window.sum().reshape(1))
        return self.second(self.window), self.calls, torch.cat(self.history)

    @torch.jit.export
    def describe(self, x: Tensor) -> tuple[str, Tensor, Tensor, Tensor]:
        return self.label, self.halves * x[0], self.phases * x[1], self.first(x)


def archive():
    stream = io.BytesIO()
    torch.jit.save(torch.jit.script(Kept().eval()), stream, _extra_files={"note": "kept"})
    return io.BytesIO(stream.getvalue())


def write(folder):
    stages = {"loaded": lambda m: m, "frozen": verglas.freeze, "compiled": verglas.compile}
    for name, stage in stages.items():
        model = stage(verglas.load(archive()))
        model(X.numpy()), model(X.numpy())
        model.save(folder / f"{name}.mlir")
    with tempfile.TemporaryDirectory() as scratch, zipfile.ZipFile(folder / "colon.zip", "w") as to:
        model.save(Path(scratch, COLON))
        for file in sorted(Path(scratch).iterdir()):
            to.write(file, file.name, zipfile.ZIP_DEFLATED)


if __name__ == "__main__":
    write(Path(sys.argv[1]))
