"""Time load + freeze on ever larger models, beside torch.jit.load + torch.jit.freeze.

A model is a chain of blocks, a quarter of which mutate a buffer, an int and a list.
1,000 blocks inline to about 16,000 TorchScript nodes.

    python -m benchmarks.scaling
"""

import argparse
import sys
import tempfile
import time
import warnings
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

import verglas
from tests.support import difference, plain


class Plain(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.linear = nn.Linear(4, 4)
        self.gain = nn.Parameter(0.01 * torch.randn(4))

    def forward(self, x: Tensor) -> Tensor:
        return self.linear(x).tanh() * self.gain + x


class Stateful(nn.Module):
    total: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.linear = nn.Linear(4, 4)
        self.register_buffer("total", torch.zeros(4))
        self.calls = 0
        self.log = [0]

    def forward(self, x: Tensor) -> Tensor:
        self.calls += 1
        self.log.append(self.calls)
        parts = [x, self.linear(x)]
        parts.append(self.total)
        y = torch.stack(parts).sum(0).tanh_()
        self.total.add_(y)
        if self.calls > 1:
            y = y * 0.5
        return x + 0.01 * y


def timed_freeze(library: Any, archive: Path) -> tuple[float, Any]:
    start = time.process_time()
    frozen = library.freeze(library.load(archive))
    unfolded = list(frozen.named_parameters())
    assert not unfolded, f"{library.__name__} left {len(unfolded)} constant parameters unfolded"
    return time.process_time() - start, frozen


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--blocks", type=int, nargs=2, default=[200, 2000])
    parser.add_argument("--speedup", type=float, default=0, help="least, on the larger model")
    parser.add_argument("--growth", type=float, default=float("inf"), help="most, per block")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    torch.manual_seed(0)

    cost_per_block, speedup = [], 0.0
    for blocks in options.blocks:
        chain = nn.Sequential(*(Plain() if i % 4 else Stateful() for i in range(blocks)))
        with tempfile.TemporaryDirectory() as folder:
            archive = Path(folder, "model.pt")
            torch.jit.save(torch.jit.script(chain.eval()), archive)
            theirs, _ = timed_freeze(torch.jit, archive)
            ours, frozen = timed_freeze(verglas, archive)
            oracle, inputs = torch.jit.load(archive), torch.randn(3, 4)
            with torch.jit.optimized_execution(False):
                want = [plain(oracle(x)) for x in inputs]
            got = [plain(frozen(plain(x))) for x in inputs]
        if fault := difference(got, want, 1e-3, "calls"):
            print(fault)
            return 1
        print(f"{blocks} blocks: torch {theirs:.2f} s, verglas {ours:.2f} s", flush=True)
        cost_per_block.append(ours / blocks)
        speedup = theirs / ours
    growth = cost_per_block[1] / cost_per_block[0]
    print(f"{speedup:.2f}x torch on the larger model; cost per block grew {growth:.2f}x")
    return int(speedup < options.speedup or growth > options.growth)


if __name__ == "__main__":
    sys.exit(main())
