"""Programs in which training left something behind that does little or nothing."""

import torch
from torch import Tensor, nn

from tests.conformance.building import Case, forwards, script


def case_traced_data_parallel() -> Case:
    return torch.jit.trace(nn.DataParallel(nn.Linear(4, 2)).eval(), torch.ones(4)), forwards(4)


class Profiled(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        with torch.autograd.profiler.record_function("outer"):
            for _ in range(x.size(0)):
                with torch.autograd.profiler.record_function("inner", "arguments"):
                    x = x * 2
        handle = torch.ops.profiler._record_function_enter("older")
        torch.ops.profiler._record_function_exit(handle)
        return x


def case_profiler_ranges() -> Case:
    return script(Profiled()), forwards(3)


class MixedPrecision(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layer = nn.Linear(4, 4)

    def forward(self, x: Tensor) -> Tensor:
        with torch.autocast("cuda"):
            x = self.layer(x).softmax(0).exp()
            with torch.autocast("cuda", enabled=False):
                x = self.layer(x)
            return torch.cat([x, x]) + 1


def case_autocast_frozen_by_torch() -> Case:
    return torch.jit.freeze(script(MixedPrecision())), forwards(4)


class Initialized(nn.Module):
    def forward(self, x: Tensor) -> list[Tensor]:
        torch.manual_seed(3)
        nn.init.ones_(x[0])
        return [
            nn.init.zeros_(x.clone()),
            nn.init.constant_(x.long(), 2.5),
            nn.init.uniform_(x.clone(), -1.0, 2.0),
            nn.init.normal_(x.clone(), 1.0, 0.5),
            nn.init.xavier_uniform_(x.clone()),
            nn.init.xavier_normal_(x.clone()),
        ]


def case_initializers() -> Case:
    return script(Initialized()), forwards(3, 4)


class CutText(nn.Module):
    counts: dict[str, int]

    def __init__(self) -> None:
        super().__init__()
        self.counts = {}
        self.head, self.tail = "", ""

    @torch.jit.export
    def cut(self, text: str) -> None:
        self.head, self.tail = text[:1], text[1:]
        for byte in text:
            self.counts[byte] = self.counts.get(byte, 0) + 1

    def forward(self) -> tuple[str, list[int], int]:
        return self.head + self.tail, [ord(key) for key in self.counts], self.counts[self.head]


def case_strings_that_are_not_utf8() -> Case:
    module = script(CutText())
    module.cut("\u20ac\u00e9\u00e9")
    return module, [("forward", ()), ("cut", ("\u00fc",)), ("forward", ())]


class HalfCharacters(nn.Module):
    def forward(self, text: str):
        head, tail = text[:1], text[1:]
        ordered = [len(part) for part in sorted([tail, text, head, text[2:], text[2:3]])]
        first = sorted([(text, 0), (head, 1)])[0][1]
        return f"{head}{tail}", "%s%s" % (head, tail), head < text, tail >= text, ordered, first  # noqa: UP031


def case_halves_of_characters_are_bytes() -> Case:
    return script(HalfCharacters()), [("forward", ("\u00e9\u20ac",))]


class Untouched(nn.Module):
    def __init__(self, spare: Tensor) -> None:
        super().__init__()
        self.spare, self.all = spare, [spare]

    def forward(self, x: Tensor) -> Tensor:
        return x + 1


class HoldsOddTensors(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.template = nn.Linear(100_000, 100_000, device="meta")
        self.sparse, self.dense = Untouched(torch.eye(2).to_sparse()), Untouched(torch.ones(2))
        self.narrow = torch.ones(2).to(torch.float8_e5m2)
        self.cache = torch.empty(2, device="meta")

    def forward(self, x: Tensor) -> Tensor:
        self.cache = self.sparse(x)
        return self.cache * self.dense.spare


def case_tensors_that_nothing_reads() -> Case:
    return script(HoldsOddTensors()), forwards(2)
