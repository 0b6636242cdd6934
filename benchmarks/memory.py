"""Measure the memory that a warm compiled model takes, beyond that of a tiny one. Linux only.

python -m benchmarks.memory [NAME ...] [--saved] [--keep] [--precision int8]
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import torch
from torch import nn

import verglas
from benchmarks.workloads import EncoderLayer, Residual, builder, classifier, conv_bn, resnet18

SERVE = """
import json, re, sys, numpy, verglas
path, (shape, dtype, keep, precision) = sys.argv[1], json.loads(sys.argv[2])
loaded = verglas.load(path)
model = verglas.compile(loaded, threads=1, precision=precision)
loaded = loaded if keep else None
for batches in (1, 1, 1), (2, 3, 1):
    for batch in batches:
        model(numpy.ones((batch, *shape), dtype))
    status = dict(re.findall(r"(\\w+):\\s+(\\d+) kB", open("/proc/self/status").read()))
    print(status["RssAnon"], status["RssFile"], status["VmHWM"])
"""


def mlp() -> nn.Module:
    return nn.Sequential(*(x for _ in range(7) for x in (nn.Linear(1024, 1024), nn.Tanh())))


class Encoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.ModuleList(EncoderLayer(384, 12) for _ in range(6))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        for layer in self.layers:
            x = layer(x, torch.zeros(1, 1, 1, x.size(1)))
        return x


def resnet50() -> nn.Module:
    layers, width = [conv_bn(3, 64, 7, 2), nn.ReLU(True), nn.MaxPool2d(3, 2, 1)], 64
    for inner in [64] * 3 + [128] * 4 + [256] * 6 + [512] * 3:
        out, stride = 4 * inner, 2 if width == 2 * inner else 1
        body = [conv_bn(width, inner, 1), nn.ReLU(True), conv_bn(inner, inner, 3, stride)]
        body += [nn.ReLU(True), conv_bn(inner, out, 1)]
        shortcut = nn.Identity() if width == out else conv_bn(width, out, 1, stride)
        layers += [Residual(nn.Sequential(*body), shortcut), nn.ReLU(True)]
        width = out
    return classifier(layers, width)


MODELS = {
    "tiny": (lambda: nn.Linear(8, 8), (8,), "float32"),
    "mlp": (mlp, (1024,), "float32"),
    "mlp_float16": (lambda: mlp().half(), (1024,), "float16"),
    "encoder": (Encoder, (16, 384), "float32"),
    "resnet18": (resnet18, (3, 224, 224), "float32"),
    "resnet50": (resnet50, (3, 224, 224), "float32"),
}


def measure(name: str, options: argparse.Namespace, folder: str) -> tuple[float, list[float]]:
    """Megabytes of weights, and of anonymous, file-backed and peak memory at two times."""
    make, shape, dtype = MODELS[name]
    example = torch.ones(1, *shape, dtype=getattr(torch, dtype))
    model, path = builder(make, lambda _: (example,))(), Path(folder, "model.pt")
    model.save(path)
    if options.saved:
        compiled, path = verglas.compile(verglas.load(path)), path.with_suffix(".safetensors")
        compiled.save(path)
    settings = json.dumps([shape, dtype, options.keep, options.precision])
    environment = {**os.environ, "VERGLAS_CACHE_DIR": folder}
    output = subprocess.check_output([sys.executable, "-c", SERVE, path, settings], env=environment)
    weights = sum(x.nbytes for x in model.parameters())
    return weights / 2**20, [int(word) / 1024 for word in output.split()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(MODELS)[1:])
    parser.add_argument("--saved", action="store_true", help="load a save of the compiled module")
    parser.add_argument("--keep", action="store_true", help="keep the loaded model too")
    parser.add_argument("--precision")
    options = parser.parse_args()
    print("MiB: weights | anonymous, file-backed and peak at batch 1 | the same after others")
    with tempfile.TemporaryDirectory() as folder:
        _, floor = measure("tiny", options, folder)
        for name in options.names:
            weights, used = measure(name, options, folder)
            cells = [f"{x - least:5.0f}" for x, least in zip(used, floor, strict=True)]
            print(f"{name:12}{weights:4.0f} |", *cells[:3], "|", *cells[3:], flush=True)


if __name__ == "__main__":
    main()
