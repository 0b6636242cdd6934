"""Each feature of the language, as torch prints it, against torch's own result."""

import enum
import io
import math
import warnings
from typing import Any, Final, NamedTuple

import numpy as np
import pytest
import torch
from torch import Tensor, nn

import verglas
from tests.frontend.archives import check, loaded, missing_from, with_forward
from tests.support import archive_of, assert_matches_torch, assert_same, load

X = torch.arange(6.0).reshape(2, 3) - 2


class Colour(enum.Enum):
    RED = "r"
    GREEN = "g"


class Level(enum.Enum):
    LOW = -1.5
    HIGH = 2.0


class Pair(NamedTuple):
    size: int
    value: Tensor | None = None


class Tally:
    def __init__(self, start: int):
        self.n = start
        self.log: list[int] = []

    def __enter__(self) -> int:
        self.n += 1
        return self.n

    def __exit__(self, kind: Any, value: Any, trace: Any):
        self.log.append(self.n)

    def __len__(self) -> int:
        return len(self.log)

    @property
    def twice(self) -> int:
        return 2 * self.n

    @staticmethod
    def square(n: int) -> int:
        return n * n


def scaled(x: Tensor, by: float = 2.0) -> Tensor:
    return x * by


def literals(n: int):
    numbers = [2.0, -0.0, math.inf, -math.inf, math.nan, 1e100, -1e-7]
    texts = ['a"\\\n\t\x01\x7f', "é∂", ""]
    return numbers, texts, -9223372036854775807 - 1 + n, 2 + 3j, -1.5j, (), (n,), {1: ["é"]}


def swaps(n: int):
    a, b = 0, 1
    for _ in range(n):
        a, b = b, a + b
    return a, b


def exits(n: int):
    found: int | None = None
    while n < 40:
        n += 3
        if n % 2 == 0:
            continue
        for divisor in range(n - 1, 1, -2):
            if n % divisor == 1:
                found = divisor
                break
            if divisor == 6:
                return None
        if n > 20:
            break
    assert n != 41, "forty-one"
    return found


def tuples(n: int):
    triple = (n, n + 1, n + 2)
    first, *rest = triple
    (only,) = rest[:1]
    (a, b), c = (first, only), Pair(n)
    return triple[n], triple[-1], triple[1:], a + b, c.size, c.value, c


def list_unpacking(n: int):
    a, b = list(range(n))
    return a - b


def refinement(n: int):
    options: list[int | str | list[int] | tuple[int, int] | None] = [1, "s", [n], (n, 2), None]
    value = options[n]
    if value is None:
        return -1
    if isinstance(value, (int, str)):
        return 10 if isinstance(value, int) else 20
    return 30 if isinstance(value, list) else 40


def anything(n: int):
    options: list[Any] = [1, 2.0, [n], torch.ones(2), {"a": n}]
    value = options[n]
    if isinstance(value, Tensor):
        return value.numel()
    return int(isinstance(value, int)) + 4 * int(isinstance(value, list))


def enums(n: int):
    colours = {0: Colour.RED, 1: Colour.GREEN}
    level = Level.LOW if n else Level.HIGH
    names = [colour.name for colour in colours.values()]
    return colours[n].name, colours[n].value, colours[n] == Colour.RED, level.name, level, names


def classes(n: int):
    first, second = Tally(n), Tally(n)
    chosen = first if n else second
    with first as a, second as b:
        total = a + b + first.twice + Tally.square(n)
        if n > 2:
            total += 1
    return total, len(first), second.log, chosen is first, chosen is not first


def futures(n: int):
    x = torch.ones(2) * n
    pending = [torch.jit.fork(scaled, x, float(i)) for i in range(n)]
    later = torch.jit._awaitable(scaled, x)
    return [torch.jit.wait(future) for future in pending], torch.jit._awaitable_wait(later)


def conversions(n: int):
    x = torch.tensor(n)
    rows: list[list[float]] = (x * torch.ones(2, 2)).tolist()
    flags: list[bool] = (torch.arange(3) > x).tolist()
    one: int = x.tolist()
    ranged = torch.arange(5).narrow(0, x, 1), torch.ones(2).add(1, alpha=x.item())
    return rows, flags, one, int(x), float(x), bool(x), str(n), str(n / 2), int("12"), ranged


def fresh_literals(n: int):
    rows: list[list[int]] = []
    for i in range(n):
        row = [0, 1]
        row.append(i)
        rows.append(row)
    return rows, sorted([3, n, 1]), torch.tensor(torch.jit.annotate(list[int], []))


def awkward_names(n: int):
    float, annotate, inf = n + 0.5, [n], n * 2
    for _ in range(n):
        float, inf = float * 2, inf + 1
    return float, annotate, inf


def identity(n: int):
    x, items = torch.ones(1), [n]
    y, others = (x, items) if n else (x.clone(), [n])
    return x is y, x is not y, items is others


def devices(n: int):
    warnings.warn("only a warning")  # noqa: B028
    x = torch.zeros([n], device=torch.device("cpu"))
    return (
        x.device == torch.device("cpu"),
        x.device == torch.device("cuda:1"),
        x.device.type,
        x.to("cpu"),
        x.is_cuda,
    )


def reshapes_in_place(n: int):
    x = torch.arange(6.0).reshape(2, 3) * n
    row, same = x[0], x.add_(1)
    x.unsqueeze_(0).transpose_(0, 2)
    same.squeeze_(2).t_().mul_(2)
    return x, same.size(), row, torch.ones(2).view(2, 1).squeeze_(1)


@pytest.mark.filterwarnings("ignore:only a warning", "ignore:Creating a tensor from an empty")
@pytest.mark.parametrize(
    "function",
    [
        *(literals, swaps, exits, tuples, list_unpacking, refinement, anything, enums, classes),
        *(futures, conversions, fresh_literals, awkward_names, identity, devices),
        reshapes_in_place,
    ],
)
def test_function(function):
    check(function, *((n,) for n in range(5)))


class Guarded(nn.Module):
    def __init__(self):
        super().__init__()
        self.tally = torch.jit.script(Tally)(0)

    def forward(self, n: int):
        with self.tally, torch.no_grad():
            if n < 0:
                raise ValueError(f"negative: {n}")
            result = self.tally.log.copy()
        return result


def test_with_block_exits_on_an_error():
    check(Guarded(), (1,), (-1,), (2,))
    with pytest.raises(verglas.ProgramError, match=r"(?s)ValueError.*negative: -3.*RaiseException"):
        load(Guarded())(-3)


class Defaults(nn.Module):
    steps: Final[tuple[int, float]] = (2, math.inf)

    def forward(
        self,
        x: Tensor,
        colour: Colour = Colour.GREEN,
        scale: float = 2.0,
        pair: tuple[int, str] = (1, "é"),
        bias: tuple[float, int] | None = (1.5, 2),
        device: torch.device = torch.device("cpu"),  # noqa: B008
    ):
        return x.to(device) * scale * self.steps[0], colour.name, pair, bias


def test_defaults_keywords_and_constants():
    ours, theirs = load(Defaults()), torch.jit.script(Defaults())
    assert_same(ours(X.numpy()), theirs(X))
    assert_same(ours(scale=3.0, x=X.numpy()), theirs(X, scale=3.0))
    assert ours.steps == (2, math.inf)


def shift(module, inputs: tuple[Tensor]) -> Tensor:
    return inputs[0] + 1


def halve(module, inputs: tuple[Tensor]) -> tuple[Tensor]:
    return (inputs[0] / 2,)


def look(module, inputs: tuple[Tensor], output: Tensor) -> None:
    assert output.dim() == 2


def combine(module, inputs: tuple[Tensor], output: Tensor) -> Tensor:
    return output * inputs[0]


def test_hooks():
    model = nn.Sequential(nn.Tanh())
    for module in model.modules():
        module.register_forward_pre_hook(shift)
        module.register_forward_pre_hook(halve)
        module.register_forward_hook(combine)
    model.register_forward_hook(look)
    ours, theirs = loaded(archive_of(model)), torch.jit.load(io.BytesIO(archive_of(model)))
    assert_same(ours(X.numpy()), theirs(X))
    assert_same(ours.forward(X.numpy()), theirs.forward(X))


@torch.jit.interface
class Stage(nn.Module):
    def forward(self, input: Tensor) -> Tensor:
        pass


class Router(nn.Module):
    default: Stage

    def __init__(self):
        super().__init__()
        self.default = nn.Tanh()
        self.listed = nn.ModuleList([nn.ReLU(), nn.Sigmoid()])
        self.named = nn.ModuleDict({"a": nn.ReLU(), "b": nn.Tanh()})

    def forward(self, x: Tensor, index: int, key: str):
        first: Stage = self.listed[index]
        second: Stage = self.named[key]
        return self.default.forward(second.forward(first.forward(x)))


def test_interfaces_and_module_containers():
    check(Router(), (X, 0, "a"), (X, 1, "b"), (X, 2, "a"), (X, 0, "c"))


def test_keywords_as_attribute_names():
    names = ["from", "lambda", "async", "await", "try", "except", "finally", "yield", "0"]
    model = nn.Sequential()
    for name in names:
        model.add_module(name, nn.Linear(3, 3))
    check(model, (X,))


def test_a_hundred_and_ten_guards():
    guards = "".join(f"  if n == {i}:\n    return {i * i}\n" for i in range(110))
    unit = torch.jit.CompilationUnit(f"def f(n: int) -> int:\n{guards}  return -1\n")
    assert_matches_torch(unit.f, [("forward", (n,)) for n in (0, 57, 109, 110)])


def test_an_undefined_tensor_from_an_old_tracer():
    content = with_forward(
        "x: Tensor, i: Tensor) -> Tensor", "return torch.index(x, [annotate(Tensor, None), i])"
    )
    assert_same(loaded(content)(X.numpy(), np.array([2, 0])), X[:, [2, 0]])


def test_complex_literals():
    model = loaded(with_forward(") -> List[complex]", "return [1.+infj, 1.-nanj, -inf-2.j]"))
    assert repr(model()) == repr([complex(1, math.inf), complex(1, math.nan), complex("-inf-2j")])


def test_every_missing_operator_is_listed_and_fails_only_if_it_runs():
    content = with_forward(
        "x: Tensor, flag: bool) -> Tensor",
        "if flag:",
        "  a, b = ops.mine.first(x)",
        "  c = torch.add(a, (b)[0])",
        "  for i in range(torch.len(c)):",
        "    c = ops.mine.second([c], (c).size(i, ))",
        '  y = torch.relu(x, "no such overload")',
        "  torch.coalesce(y)",
        "else:",
        "  y = x",
        "return torch.neg(y)",
    )
    assert missing_from(content) == [
        *(
            "mine::first",
            "mine::second",
            "aten::relu(tensor, str)",
            "aten::coalesce (sparse tensors)",
        )
    ]
    model = loaded(content)
    assert_same(model(np.ones(2), False), -np.ones(2))
    with pytest.raises(verglas.UnsupportedError, match=r"(?s)mine::first.*__torch__.py:4: a, b ="):
        model(np.ones(2), True)


def test_a_traced_number_promotes_as_a_number():
    def weigh(mask):
        return mask * 0.5 + 1, mask - 2

    mask = torch.arange(3, dtype=torch.int32)
    assert_same(load(torch.jit.trace(weigh, mask))(mask), weigh(mask))
