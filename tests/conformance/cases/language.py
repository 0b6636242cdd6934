"""Programs that pin down TorchScript's scalar, container and typing rules."""

import torch
from torch import Tensor, nn

from tests.conformance.building import Case


def _case(module: nn.Module, *arguments: tuple) -> Case:
    return torch.jit.script(module.eval()), [("forward", args) for args in arguments]


class Strings(nn.Module):
    def forward(self, text: str) -> tuple[list[str], str, int, bool, str]:
        words = text.strip().lower().split(",")
        joined = "|".join([word.upper() for word in words])
        summary = f"{len(words)}:{joined[-3:]}"
        return words, summary.replace("|", "/"), text.find("b"), "a," in text, text[::2]


def case_string_methods() -> Case:
    """Strings split, join, slice, search and format, including empty pieces."""
    return _case(Strings(), ("  Ha,b,,Cd ",), ("",), ("solo",))


class Lists(nn.Module):
    def forward(self, items: list[int]) -> tuple[list[int], list[int], int, int]:
        work = items.copy()
        work.extend([4, -1])
        work.insert(-1, 7)
        work.remove(4)
        last = work.pop(0)
        work.sort(reverse=True)
        items.reverse()
        del items[-1]
        return work, work[::-2] + work[1:99], last, work.index(7) + work.count(-1)


def case_list_methods() -> Case:
    """List methods and slices follow Python, and a copy is separate from its source."""
    return _case(Lists(), ([3, 4, 9],), ([-1],), ([8, 8, 0, 4, 4],))


class Dicts(nn.Module):
    def forward(self, stock: dict[str, int], key: str) -> tuple[list[str], list[int], int]:
        taken = stock.pop(key, -1)
        stock.setdefault("nut", 0)
        stock.update({"bolt": 50, "pin": 2})
        stock[key] = stock.get("cog", 100) + taken
        return list(stock.keys()), list(stock.values()), taken


def case_dict_methods_keep_order() -> Case:
    """Dicts keep insertion order through pop, update and reinsertion."""
    return _case(
        Dicts(),
        ({"cog": 1, "bolt": 2, "nut": 3}, "cog"),
        ({"cog": 1, "bolt": 2}, "rod"),
    )


class Lookups(nn.Module):
    def forward(self, index: int, key: str, x: Tensor) -> Tensor:
        return x * [10, 20, 30][index] + {"a": 1, "b": 2}[key] + x[index]


def case_bad_index_and_key_raise() -> Case:
    """Negative indices wrap once; indices and keys out of range raise."""
    queries = ((-3, "a", 3), (3, "a", 5), (-4, "b", 5), (0, "c", 3), (2, "b", 2), (2, "b", 3))
    return _case(Lookups(), *[(i, k, torch.arange(float(n))) for i, k, n in queries])


class Loops(nn.Module):
    def forward(self, n: int) -> tuple[list[int], int]:
        seen: list[int] = []
        while n > 1:
            n = n // 2 if n % 2 == 0 else 3 * n + 1
            if n % 4 == 0:
                continue
            if len(seen) == 6:
                break
            for divisor in range(3, n):
                if n % divisor == 0:
                    seen.append(-divisor)
                    break
            seen.append(n)
        return seen, n


def case_while_break_continue() -> Case:
    """Break and continue affect only the innermost loop; a loop may not run at all."""
    return _case(Loops(), (1,), (6,), (7,), (27,))


class Ranges(nn.Module):
    def forward(self, start: int, stop: int, step: int) -> tuple[list[int], int]:
        values = [i * i for i in range(start, stop, step)]
        total = 0
        for position, value in enumerate(values):
            total += position * value
        return values, total


def case_range_steps() -> Case:
    """Ranges count up, down or not at all, and a zero step raises."""
    return _case(Ranges(), (1, 8, 3), (5, -4, -4), (3, 3, 1), (4, 0, 2), (0, 4, 0))


class IntDivision(nn.Module):
    def forward(self, a: int, b: int) -> tuple[int, int, float, int]:
        return a // b, a % b, a / b, a >> 1


def case_int_floor_division_and_modulo() -> Case:
    """Integer division rounds down, modulo follows the divisor, and zero raises."""
    return _case(IntDivision(), (7, 2), (-7, 2), (7, -2), (-7, -2), (-6, 3), (1, 0))


class FloatCorners(nn.Module):
    def forward(self, a: float, b: float) -> tuple[float, float, int, bool, bool]:
        ratio = a / b
        return a // b, a % b, int(a), ratio < 0.0, ratio >= 0.0


def case_float_division_and_truncation() -> Case:
    """Float division floors, int() truncates, and a zero divisor gives inf or nan."""
    return _case(FloatCorners(), (-7.5, 2.0), (7.5, -2.0), (-0.5, 0.0), (0.0, 0.0))


class TensorDivision(nn.Module):
    def forward(self, x: Tensor) -> list[Tensor]:
        wrapped = x.clone()
        wrapped %= 3
        return [x // 3, x % 3, wrapped, x.div(-3, rounding_mode="trunc"), x / 2]


def case_tensor_division_of_negatives() -> Case:
    """On negative tensors % follows the divisor, but %= follows the dividend."""
    return _case(TensorDivision(), (torch.tensor([-7, -3, 5]),), (torch.tensor([-7.5, 4.0]),))


class Promotion(nn.Module):
    def forward(self, a: Tensor, b: Tensor) -> list[Tensor]:
        return [a + b, a * 2, a * 0.5, a.sum(), torch.where(a > b, a, b)]


def case_type_promotion() -> Case:
    """Result dtypes follow the ranking of tensors, 0-d tensors and scalars."""
    return _case(
        Promotion(),
        (torch.tensor([1, 5], dtype=torch.int32), torch.tensor([2.5, 0.5])),
        (torch.tensor([1.0, 5.0]), torch.tensor(2.0, dtype=torch.float64)),
        (torch.tensor([200, 3], dtype=torch.uint8), torch.tensor([-1, 9], dtype=torch.int8)),
        (torch.tensor([1, 5], dtype=torch.int32), torch.tensor(2.0, dtype=torch.float64)),
        (torch.tensor([True, False]), torch.tensor([3, -3])),
    )


class Degenerate(nn.Module):
    def forward(self, x: Tensor) -> tuple[list[Tensor], int, list[int]]:
        flat = x.flatten()
        results = [x.sum(), x.mean(), x.prod(), x.sum(0), flat, torch.cat([flat, flat])]
        return results, x.numel(), x.unsqueeze(-1).size()


def case_zero_dim_and_empty_tensors() -> Case:
    """Reductions and reshapes of 0-d and empty tensors give the usual identities."""
    inputs = (torch.tensor(2.5), torch.zeros(0), torch.zeros(0, 3), torch.zeros(2, 0))
    return _case(Degenerate(), *[(x,) for x in inputs])


class Unions(nn.Module):
    def forward(self, value: int | str | Tensor | None) -> int | str:
        if value is None:
            return "nothing"
        elif isinstance(value, int):
            return value * 2
        elif isinstance(value, str):
            return value + "!"
        else:
            return value.numel()


def case_union_refinement() -> Case:
    """isinstance picks the branch for the run-time member of a Union."""
    return _case(Unions(), (21,), ("hey",), (torch.ones(2, 3),), (None,))


class Optionals(nn.Module):
    def forward(self, values: list[int | None], floor: int | None) -> int | None:
        best: int | None = None
        for value in values:
            if value is not None:
                allowed = floor is None or value >= floor
                if allowed and (best is None or value < best):
                    best = value
        return best


def case_optional_refinement_in_loop() -> Case:
    """An Optional carried by a loop starts as None, and zero is not None."""
    return _case(Optionals(), ([4, None, 0, -2], 0), ([4, None, -2], None), ([None, 1], 5))


def _note(log: list[int], value: int) -> bool:
    log.append(value)
    return value > 0


class ShortCircuit(nn.Module):
    def forward(self, a: int, b: int) -> tuple[bool, bool, list[int]]:
        log: list[int] = []
        both = _note(log, a) and _note(log, b)
        either = _note(log, a * 10) or _note(log, b * 10)
        return both, either, log


def case_short_circuit_side_effects() -> Case:
    """The right side of and/or runs only when the left side does not decide."""
    return _case(ShortCircuit(), (1, 2), (-1, 2), (1, -2), (-1, -2))
