"""What is concluded about sizes holds at every point where the assumptions do."""

import itertools
import math
import operator
from random import Random

import pytest

from verglas.operators import sizes
from verglas.operators.conditions import Comparison, any_of, negation
from verglas.operators.facts import ANY_EXTENT, Facts

SYMBOLS = 3
POINTS = list(itertools.product(range(7), repeat=SYMBOLS))


def any_size(random, depth=2):
    if not depth or random.random() < 0.2:
        return sizes.symbol(random.randrange(SYMBOLS)) if random.random() < 0.8 else 2
    size = any_size(random, depth - 1)
    if random.random() < 0.5:
        combine = random.choice([operator.floordiv, operator.mod, operator.add, operator.mul])
        return combine(size, random.randint(1, 4))
    combine = random.choice([operator.add, operator.sub, operator.mul])
    return combine(size, any_size(random, depth - 1))


def any_comparison(random):
    right = random.choice([any_size(random), random.randint(0, 3)])
    return Comparison(random.choice(["eq", "eq", "ne", "le", "lt"]), any_size(random), right)


def value(size, point):
    return sizes.evaluate(size, point.__getitem__)


def holds(comparison, point):
    relation = getattr(operator, comparison.relation)
    return relation(value(comparison.left, point), value(comparison.right, point))


def check(seed):
    random, points = Random(seed), POINTS
    facts, witness = Facts(dict.fromkeys(range(SYMBOLS), ANY_EXTENT)), random.choice(POINTS)
    for _ in range(6):
        asked = any_comparison(random)
        asked = asked if holds(asked, witness) else negation(asked)
        if isinstance(verdict := facts.decided(asked), bool):
            assert all(holds(asked, point) == verdict for point in points), (seed, asked)
        facts, points = facts.assuming(asked), [point for point in points if holds(asked, point)]
        size = any_size(random)
        simpler, (low, high) = facts.simplified(size), facts.range(size)
        for point in points[:: len(points) // 20 + 1]:
            assert low <= value(size, point) == value(simpler, point) <= high, (seed, size)


@pytest.mark.parametrize("first", range(0, 300, 100))
def test_conclusions_are_sound(first):
    for seed in range(first, first + 100):
        check(seed)


def test_two_quotients_of_one_symbol_can_both_be_known():
    n = sizes.symbol(0)
    facts = Facts({0: ANY_EXTENT})
    for known in (Comparison("eq", n // 3, 4), Comparison("eq", n // 2, 6)):
        facts = facts.assuming(known)
    assert facts.range(n) == (12, 13)


def test_an_equation_that_eliminates_no_symbol_is_known_once_assumed():
    n = sizes.symbol(0)
    halves = Comparison("eq", n // 2, n - n // 2)
    assert Facts({0: ANY_EXTENT}).assuming(halves).decided(halves) is True


def test_a_condition_bounds_the_greatest_of_two_sizes():
    n, greatest = sizes.symbol(0), sizes.symbol(1)
    facts = Facts({1: ANY_EXTENT}).choosing(greatest, n + 3, 0, is_least=False)
    assert facts.range_if(Comparison("lt", n, 0), greatest) == (0, 2)


def test_alternatives_bound_their_symbol():
    n = sizes.symbol(0)
    either = any_of(Comparison("eq", n, 5), Comparison("le", n, 1))
    assert Facts({0: ANY_EXTENT}).assuming(either).range(n) == (0, 5)


def test_the_range_of_a_long_product_stays_within_floats():
    product = math.prod(map(sizes.symbol, range(40)))
    facts = Facts({}).assuming(Comparison("le", 1, product))
    assert facts.range(product) == (1, math.inf)
