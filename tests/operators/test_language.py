"""Numbers, strings, lists and dicts on edge values, against TorchScript itself."""

import ast
import itertools
import math
import random

import pytest
import torch

import verglas
from tests.operators.scripting import script_function
from tests.support import assert_matches_torch, load

VALUES = {
    "int": [0, 1, -1, 2, -3, 7, 64, 2**63 - 1, 1 - 2**63],
    "small": [0, 1, -1, 2, -2, 3, 5, -7, 12],
    "divisor": [1, -1, 2, -3, 2**40],
    "float": [0.0, -0.0, 0.5, -2.5, 1.0, 3.0, 0.1, 1e10, 1e-7, -1e300, 1e18, math.inf, math.nan],
    "exact": [0.0, 0.5, -2.5, 3.0],
    "complex": [1 + 2j, -0.5j, 3 + 0j],
    "bool": [False, True],
    "text": [
        "",
        "a",
        "ab",
        "Ab c",
        " a\tb \n",
        "abcab",
        "x,y,,z",
        "12",
        "-3",
        "A1",
        "a\r\nb",
        "_a",
    ],
    "part": ["a", "ab", " ", ",", "b c"],
    "numeral": ["12", "-3", " 4", "5 ", "1_0", "1.5", "1e3", "inf", "nan", "x", "", "+7", "0x10"],
    "unicode": ["é", "aéb", "Éa"],
    "ints": [[], [1], [3, -1, 2, 3], [0, 1], [2**63 - 1, 1]],
    "floats": [[], [0.5, -1.0, 3.0], [math.nan], [0.0, 0.1, 0.7]],
    "bools": [[], [True, False], [False]],
    "texts": [[], ["b", "a", "ab"], [""]],
    "tensors": [[], [torch.tensor(2.0), torch.tensor([1.0])], [torch.tensor([1.0, 2.0])]],
    "dict": [{}, {"a": 1}, {"ab": 2, "a": -1}],
    "optional": [None, 0, 3],
}
TYPES = {
    "small": "int",
    "exact": "float",
    "divisor": "int",
    **dict.fromkeys(["text", "part", "numeral", "unicode"], "str"),
    **{f"{kind}s": f"List[{kind}]" for kind in ("int", "float", "bool")},
    "texts": "List[str]",
    "tensors": "List[Tensor]",
    "dict": "Dict[str, int]",
    "optional": "Optional[int]",
}
REAL_PAIRS = ["int int", "float float", "int float", "float int"]
LISTS = ["ints", "floats", "bools", "texts", "tensors"]


def cases(expressions, *signatures):
    """Each of the `;`-separated expressions over `a, b, c, d`, with each list of value kinds."""
    return [(text.strip(), kinds) for text in expressions.split(";") for kinds in signatures]


def calls(template, names, *signatures):
    return cases(";".join(template.format(name) for name in names.split()), *signatures)


CASES = [
    *cases("a + b; a - b; a * b; a / b; a // b; a ** b; min(a, b); max(a, b)", *REAL_PAIRS),
    *cases("a % b", "int divisor", *REAL_PAIRS[1:]),  # torch crashes on an int modulo 0
    *cases("math.log(a, b)", *REAL_PAIRS),
    *cases("divmod(a, b)", "int int", "float float", "small exact", "exact small"),
    *cases("a < b; a <= b; a > b; a >= b; a == b; a != b", *REAL_PAIRS, "text text"),
    *calls("math.{}(a, b)", "fmod atan2 copysign remainder", "float float", "small float"),
    *cases("a & b; a | b; a ^ b", "int int", "bool bool"),
    *cases("a << b; a >> b; math.gcd(a, b)", "int int"),
    *cases("a + b; a * b; a - b", "complex complex", "complex float", "small complex"),
    *cases("a / b; a ** b; a == b", "complex complex"),
    *cases("-a; abs(a); str(a)", "int", "float", "complex"),
    *cases("int(a); float(a); bool(a); round(a)", "int", "float"),
    *cases("int(a); float(a)", "bool", "numeral"),
    *cases("complex(a, b)", "small float", "bool small"),
    *calls("math.{}(a)", "floor ceil fabs sqrt exp expm1 log log10 log1p", "small", "float"),
    *calls("math.{}(a)", "sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh", "float"),
    *calls("math.{}(a)", "erf erfc gamma lgamma degrees radians", "small", "float"),
    *calls("math.{}(a)", "isnan isinf isfinite modf frexp", "float"),
    *calls("cmath.{}(a)", "sqrt exp log sin acos tanh phase isnan", "complex"),
    *cases("math.factorial(a); bin(a); oct(a); hex(a); chr(abs(a) + 60)", "small"),
    *cases("math.ldexp(a, b); cmath.rect(abs(a), b)", "float small"),
    *cases("list(range(a, b, c))", "small small small"),
    *cases("a is None; a is not None; str(a)", "optional"),
    *cases("a is b; a == b; not a", "bool bool"),
    *cases("len(a); a.upper(); a.lower(); a.isalpha(); a.center(7); a.find('b')", "unicode"),
    *calls("a.{}()", "lower upper swapcase capitalize title strip lstrip rstrip", "text"),
    *calls("a.{}()", "isalnum isalpha isdigit isdecimal isnumeric isspace islower isupper", "text"),
    *calls("a.{}()", "istitle isprintable isidentifier split rsplit splitlines expandtabs", "text"),
    *cases("list(a); ord(a); a.splitlines(True)", "text"),
    *calls("a.{}(abs(b))", "center ljust rjust zfill", "text small"),
    *cases("a[b]; a[b:]; a[:b]; a[::b]; a.split(None, b); a.expandtabs(abs(b) + 1)", "text small"),
    *calls("a.{}(b)", "split rsplit partition rpartition strip lstrip rstrip", "text part"),
    *cases("a + b; b in a; a.startswith(b); a.endswith(b); a.find(b); a.rfind(b)", "text text"),
    *cases("a.split(b, c); a.rsplit(b, c); a.replace(b, 'xa', c)", "text part small"),
    *calls(
        "a.{}(b, c, d)",
        "find rfind index rindex count startswith endswith",
        "text part small small",
    ),
    *cases("a.join(b)", "part texts"),
    *cases("'{} and {}'.format(a, b); '{}'.format(a, b); '{}{}{}'.format(a, b)", "float ints"),
    *cases("'%d|%s' % (a, b); '%f %e%%' % (a, a); '%d' % (b,); '%d' % (a, b)", "small text"),
    *cases("'%s %f %E' % (a, a, a)", "float"),
    *cases("str(a); str((a, None)); str((a,))", "ints", "floats", "bools", "texts", "dict"),
    *cases("len(a); sorted(a); a.sort(); a.sort(reverse=True); a.reverse(); a.clear()", *LISTS),
    *cases("a == b; a != b; a + b; a.extend(b)", *(f"{kind} {kind}" for kind in LISTS)),
    *cases("a.count(b); a.index(b); a.remove(b); b in a", "ints small", "floats float"),
    *cases("a.count(a[-1]); a.index(a[-1]); a.remove(a[-1]); a.append(a[0])", "tensors", "texts"),
    *cases("a[b]; a.pop(b); a.insert(b, 9); a * abs(b); abs(b) * a; a[b:]; a[::b]", "ints small"),
    *cases("a[b:c]; a[b:c:2]; a[b:c:-1]", "ints small small"),
    *cases("min(a); max(a); sum(a); any(a); all(a)", "ints", "floats", "bools"),
    *cases("min(a, b); max(a, b)", "ints ints"),
    *cases("a[b]; b in a; a.get(b); a.get(b, 5); a.pop(b); a.pop(b, 5)", "dict part"),
    *cases("a.setdefault(b, 5); a.update({b: 7})", "dict part"),
    *cases("len(a); a.keys(); a.values(); a.items(); a.popitem(); a.copy(); a.clear()", "dict"),
    *cases("dict(a); dict(a.items())", "dict"),
]


def function_of(expression, kinds):
    """Returns the value of the expression, and `a` as it is left."""
    pairs = zip("abcd", kinds, strict=False)
    parameters = ", ".join(f"{name}: {TYPES.get(kind, kind)}" for name, kind in pairs)
    call = ast.parse(expression, mode="eval").body
    silent = ("sort", "reverse", "clear", "extend", "remove", "insert", "update")
    is_statement = getattr(getattr(call, "func", None), "attr", None) in silent
    body = f"{expression}\n  return a" if is_statement else f"return {expression}, a"
    return script_function(f"def f({parameters}):\n  {body}\n")


@pytest.mark.parametrize(("expression", "kinds"), CASES)
def test_expression_matches_torchscript(expression, kinds):
    arguments = list(itertools.product(*(VALUES[kind] for kind in kinds.split())))
    chosen = random.Random(0).sample(arguments, min(len(arguments), 300))
    function = function_of(expression, kinds.split())
    assert_matches_torch(function, [("forward", given) for given in chosen], tolerance=1e-12)


@pytest.mark.parametrize("shape", [(), (3,), (0, 2), (2, 3), (2, 19), (2, 1, 2), (2, 3, 2, 12)])
def test_tensors_print_as_in_torchscript(shape):
    x = torch.randn(shape, generator=torch.Generator().manual_seed(0))
    scaled = [x * scale for scale in (1, 1e-3, 300, 1e7, 1e12)]
    tensors = [*scaled, x.exp() ** 9, x.log(), (x * 50).long(), x > 0, x.half()]
    function = script_function("def f(x):\n  return str(x), 'in {}'.format([x])\n")
    assert_matches_torch(function, [("forward", (tensor,)) for tensor in tensors])


def test_print_writes_a_line_on_every_call(capsys):
    model = load(script_function("def f(n: int):\n  print('n', n, [0.5], None)\n"))
    model(1)
    model(2)
    assert capsys.readouterr().out == "n 1 [0.5] None\nn 2 [0.5] None\n"


def test_an_int_modulo_zero_raises():
    with pytest.raises(verglas.ProgramError):
        load(script_function("def f(a: int):\n  return 1 % a\n"))(0)
