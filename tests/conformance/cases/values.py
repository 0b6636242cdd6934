"""Programs that hash, order, key by or take values other than numbers and strings."""

import enum

import torch
from torch import Tensor, nn

from tests.conformance.building import Case, forwards, forwards_of, script


class Candidate:
    def __init__(self, score: float, place: int) -> None:
        self.score = score
        self.place = place
        self.comparisons = 0

    def __lt__(self, other: "Candidate") -> bool:
        self.comparisons += 1
        return self.score < other.score


class Ranked(nn.Module):
    def forward(self, scores: Tensor) -> tuple[list[int], list[int], list[int], bool]:
        found = [Candidate(float(scores[i]), i) for i in range(scores.size(0))]
        rising = [item.place for item in sorted(found)]
        before = [item.place for item in found]
        found.sort(reverse=True)
        compared = sum([item.comparisons for item in found]) > 0
        return rising, before, [item.place for item in found], compared


def case_objects_are_sorted_by_their_method() -> Case:
    ties = ("forward", (torch.tensor([1.0, 0, 1, 0, 2, 1]),))
    return script(Ranked()), [*forwards_of(5, 0, 1, 2, 37), ties]


class RankedInGroups(nn.Module):
    def forward(self, scores: Tensor) -> list[int]:
        shared = Candidate(0.0, -1)
        rows = [
            (i % 2, (Candidate(float(scores[i]), i) if i % 3 else shared, -i))
            for i in range(scores.size(0))
        ]
        rows.sort()
        return [row[1][1] for row in rows]


def case_tuples_that_hold_objects_are_sorted() -> Case:
    return script(RankedInGroups()), forwards_of(9, 20)


class EveryDictMethod(nn.Module):
    def forward(self, a: Tensor, b: Tensor):
        first, second = a + 1, a + 1
        table = {a: 1, b: 2, first: 3}
        table[second] = 4
        table[a] = 5
        seen = [len(table), table[a], table.get(b, 0), table.get(a.view(-1), -1)]
        seen += [table.setdefault(first, 9), table.setdefault(b * 2, 6), table.pop(second)]
        seen += [table.pop(second, -2), int(first in table), int(second in table)]
        seen += [int(a.flatten() in table), int(a.contiguous() in table), int(a[:] in table)]
        other = table.copy()
        del other[a]
        pairs = [(second, 7), (b, 8), (second, 9)]
        other.update(dict(pairs))
        oldest = other.popitem()
        total = [key * value for key, value in other.items()]
        keys, missing = list(table.keys()), table.get(second)
        table.clear()
        return seen, oldest, total, keys, missing, list(other.values()), len(table)


def case_tensor_keys_compare_by_identity() -> Case:
    x = torch.randn(3)
    return script(EveryDictMethod()), [("forward", (x, x.clone())), ("forward", (x, x))]


class Velocities(nn.Module):
    velocity: dict[Tensor, Tensor]
    groups: dict[str, dict[Tensor, int]]

    def __init__(self) -> None:
        super().__init__()
        self.first, self.second = torch.ones(2), torch.ones(2)
        self.velocity = {self.first: torch.zeros(2)}
        self.groups = {"all": {self.first: 2, self.second: 3}}

    def forward(self, x: Tensor) -> Tensor:
        for key in [self.first, self.second]:
            if key not in self.velocity:
                self.velocity[key] = torch.ones(2)
            self.velocity[key] += x * self.groups["all"][key]
        return self.velocity[self.first] - self.velocity[self.second]

    @torch.jit.export
    def look_up(self, x: Tensor) -> Tensor:
        return self.velocity[x]


def case_state_keyed_by_tensors() -> Case:
    return script(Velocities()), [*forwards(2), ("look_up", (torch.ones(2),))]


class Hashed(nn.Module):
    def forward(self, x: Tensor, text: str, number: float, count: int | None):
        first, second = x + 1, x + 1
        plain = [hash(text), hash(number), hash(count), hash(number > 0), hash("constant")]
        nested = hash((text, (count, number), -3))
        one, other = Candidate(0.0, 0), Candidate(0.0, 0)
        same = [hash(first) == hash(second), hash(x) == hash(x), id(one) == id(other)]
        same += [hash((first, 1)) == hash((first, 1)), hash((first, 1)) == hash((second, 1))]
        return plain, nested, same, x[hash(text) % x.size(0)]

    @torch.jit.export
    def of_list(self, items: list[int]) -> int:
        return hash(items)


def case_hashes_are_those_of_torch() -> Case:
    given = [("", 0.0, None), ("eight ch", -0.0, -1), ("caf\u00e9 au lait", 1.5, 2**62)]
    calls = [("forward", (torch.randn(7), *values)) for values in given]
    return script(Hashed()), [*calls, ("of_list", ([1],))]


class Speed(enum.Enum):
    SLOW = 1
    FAST = 2


class NamesSpeed(nn.Module):
    def forward(self, speed: Speed) -> tuple[str, str]:
        return f"{speed}, {Speed.SLOW}", str((speed, 1))


def case_enums_as_text() -> Case:
    return script(NamesSpeed()), [("forward", (Speed.FAST,))]


class Window:
    def __init__(self, gain: Tensor, taps: list[int], best: Candidate | None) -> None:
        self.gain = gain
        self.taps = taps
        self.best = best

    def apply(self, x: Tensor) -> Tensor:
        self.taps.append(0)
        return x * self.gain + len(self.taps)


class TakesObjects(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.own = Window(torch.ones(2), [1], None)

    def forward(self, x: Tensor, window: Window, others: list[Candidate]) -> Tensor:
        best = window.best
        bonus = 0.0 if best is None else best.score
        result = window.apply(x) + self.own.apply(x) + bonus + sum([c.place for c in others])
        self.own = window
        return result


def case_objects_as_arguments() -> Case:
    def call(best, *others):
        return "forward", (torch.randn(2), Window(torch.randn(2), [1, 2], best), [*others])

    return script(TakesObjects()), [call(None), call(Candidate(2.0, 1), Candidate(0.0, 4))]
