"""Serve requests of ever-changing shapes beside TorchScript, from an empty cache, on one thread.

Each request goes to torch, to frozen torch and to verglas in turn, and the answers must agree.
The speed-up is over the faster torch in the second half of the requests. The wait is the time of
all calls that compiled.

    python -m benchmarks.serving [SERVICE...]

The name `int8` stands for the models that torch has quantized, whose answers may differ by 5%.
"""

import math
import os
import statistics
import sys
import tempfile
import time
import warnings
from pathlib import Path
from random import Random

import numpy as np
import torch
from threadpoolctl import threadpool_limits
from torch import Tensor, nn
from torch.ao import quantization
from torch.ao.quantization.quantize_fx import convert_fx, prepare_fx

import verglas
from benchmarks.workloads import WORKLOADS, BertEncoder, builder, mobilenet_v2, resnet18
from tests.support import assert_same, plain
from verglas.comparison import largest_error

REQUESTS = 80


class Plugin(nn.Module):
    """An audio effect whose host chooses the size of each block."""

    def __init__(self) -> None:
        super().__init__()
        self.gru, self.mix = nn.GRU(1, 40, batch_first=True), nn.Linear(40, 1)
        self.hidden = torch.zeros(1, 1, 40)

    def forward(self, block: Tensor) -> Tensor:
        steps, self.hidden = self.gru(block.view(1, -1, 1), self.hidden)
        return self.mix(steps).view(-1).tanh()


class Spectrogram(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.window, self.bands = torch.hann_window(512), torch.rand(64, 257)

    def forward(self, sound: Tensor) -> Tensor:
        spectrum = torch.stft(sound, 512, 160, window=self.window, return_complex=True)
        return (self.bands @ spectrum.abs().square() + 1e-6).log()


class Translator(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.words = nn.Embedding(4000, 128)
        self.body = nn.Transformer(128, 4, 3, 3, 512, batch_first=True)

    def forward(self, source: Tensor, target: Tensor) -> Tensor:
        future = torch.ones(target.size(1), target.size(1), dtype=torch.bool).triu(1)
        return self.body(self.words(source), self.words(target), tgt_mask=future)


class Recognizer(nn.Module):
    def __init__(self, layer: type[nn.RNNBase]) -> None:
        super().__init__()
        self.body, self.head = layer(80, 256, 2), nn.Linear(256, 30)

    def forward(self, features: Tensor) -> Tensor:
        return self.head(self.body(features)[0])


class Potential(nn.Module):
    """An interatomic potential that passes messages between neighbours, and gives forces."""

    def __init__(self, width: int = 64, cutoff: float = 5.0) -> None:
        super().__init__()

        def network(inputs: int, outputs: int) -> nn.Module:
            return nn.Sequential(nn.Linear(inputs, width), nn.SiLU(), nn.Linear(width, outputs))

        self.cutoff, self.centres = cutoff, torch.linspace(0.0, cutoff, 16)
        self.elements, self.head = nn.Embedding(10, width), network(width, 1)
        self.filters = nn.ModuleList(network(16, width) for _ in range(3))
        self.updates = nn.ModuleList(network(width, width) for _ in range(3))

    def forward(self, numbers: Tensor, places: Tensor) -> tuple[Tensor, Tensor]:
        near = (places[:, None] - places).norm(2, -1) < self.cutoff
        own, other = (near & ~torch.eye(places.size(0), dtype=torch.bool)).nonzero().unbind(1)
        before = torch.is_grad_enabled()
        torch.set_grad_enabled(True)
        places = places.detach().requires_grad_(True)
        lengths = (places[own] - places[other]).norm(2, -1, keepdim=True)
        basis = torch.exp(-4 * (lengths - self.centres).square())
        fading, h = 0.5 * torch.cos(lengths * (math.pi / self.cutoff)) + 0.5, self.elements(numbers)
        for radial, update in zip(self.filters, self.updates):  # noqa: B905
            messages = h[other] * radial(basis) * fading
            h = h + update(torch.zeros_like(h).index_add_(0, own, messages))
        energy = self.head(h).sum()
        slope = torch.autograd.grad([energy], [places])[0]
        torch.set_grad_enabled(before)
        assert slope is not None
        return energy.detach(), -slope


def dynamically_quantized(make, request):
    def build():
        small = quantization.quantize_dynamic(make().eval(), {nn.Linear, nn.LSTM, nn.GRU})
        return torch.jit.trace(small, request(Random(0)))

    return build, request


def statically_quantized(make, request):
    def build():
        examples = [request(Random(seed)) for seed in range(4)]
        mapping = quantization.get_default_qconfig_mapping("x86")
        observed = prepare_fx(make().eval(), mapping, examples[0])
        for example in examples:
            observed(*example)
        return torch.jit.trace(convert_fx(observed), examples[0])

    return build, request


def tokens(random, batch, longest):
    return torch.randint(1, 4000, (batch, random.randint(1, longest)))


def sentences(random):
    ids = tokens(random, random.randint(1, 4), 40)
    return ids, torch.ones_like(ids)


def sentence_pairs(random):
    batch = random.randint(1, 4)
    return tokens(random, batch, 24), tokens(random, batch, 24)


def picture(random):
    return (torch.randn(1, 3, random.randint(64, 192), random.randint(64, 192)),)


def utterance(random):
    return (torch.randn(random.randint(50, 200), 1, 80),)


def molecule(random):
    count = random.randint(8, 60)  # an atom to every 10 cubic angstroms
    return torch.randint(10, (count,)), torch.rand(count, 3) * (10 * count) ** (1 / 3)


SERVICES = {
    "plugin": (builder(Plugin), lambda random: (torch.randn(random.randint(32, 512)),)),
    "spectrogram": (builder(Spectrogram), lambda r: (torch.randn(r.randint(8000, 64000)),)),
    "translator": (builder(Translator), sentence_pairs),
    "bert_encoder": (WORKLOADS["bert_encoder"].build, sentences),
    "mobilenet_v2": (WORKLOADS["mobilenet_v2"].build, picture),
    "potential": (builder(Potential), molecule),
}
QUANTIZED = {
    "int8_bert": dynamically_quantized(BertEncoder, sentences),
    "int8_lstm": dynamically_quantized(lambda: Recognizer(nn.LSTM), utterance),
    "int8_gru": dynamically_quantized(lambda: Recognizer(nn.GRU), utterance),
    "int8_resnet18": statically_quantized(resnet18, picture),
    "int8_mobilenet": statically_quantized(mobilenet_v2, picture),
}


def timed(model, arguments):
    start = time.process_time()
    result = model(*arguments)
    return result, time.process_time() - start


def serve(name: str, archive: Path) -> float:
    build, request = (SERVICES | QUANTIZED)[name]
    torch.jit.save(build(), archive)
    peers = torch.jit.load(archive), torch.jit.freeze(torch.jit.load(archive))
    model = verglas.compile(verglas.load(archive), threads=1)
    random, rows, wait, compilations = Random(0), [], 0.0, 0
    for _ in range(REQUESTS):
        arguments = request(random)
        (want, loaded), (_, frozen) = (timed(peer, arguments) for peer in peers)
        got, ours = timed(model, plain(arguments))
        if name in QUANTIZED:
            error, text = largest_error(got, plain(want))
            assert error <= 0.05, text
        else:
            assert_same(got, plain(want), 1e-3)
        rows.append((loaded, frozen, ours))
        before, compilations = compilations, model.explain().compilations
        wait += ours * (compilations > before)
    *theirs, ours = np.mean(rows[REQUESTS // 2 :], axis=0) * 1e3
    print(
        f"{name:14} ms/call: torch {min(theirs):.3f}  verglas {ours:.3f}  "
        f"=> {min(theirs) / ours:.1f}x, {compilations} compilations, wait {wait:.1f} s",
        flush=True,
    )
    return min(theirs) / ours


def main() -> None:
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    threadpool_limits(1)
    with tempfile.TemporaryDirectory() as folder:
        os.environ["VERGLAS_CACHE_DIR"] = folder
        names = QUANTIZED if sys.argv[1:] == ["int8"] else sys.argv[1:] or SERVICES
        speedups = [serve(name, Path(folder, f"{name}.pt")) for name in names]
    print(f"geometric mean {statistics.geometric_mean(speedups):.1f}x")


if __name__ == "__main__":
    main()
