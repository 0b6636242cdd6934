"""Random modules as source text, and the calls to make on them."""

import re
from dataclasses import dataclass, field

from hypothesis import strategies as st

from tests.fuzz import grammar, routes

PRELUDE = """\
from typing import Any, Dict, List, Optional, Tuple, Union
import torch
import torch.nn.functional as F
from torch import Tensor

def numbers(*shape):
    return torch.randint(-3, 4, shape, generator=generator).float()

generator = torch.Generator().manual_seed(0)
base, shared, loose = numbers(4, 4), numbers(4), numbers(50, 2)[:2]
"""
LIBRARY = {
    "either": """
def either(first: Optional[Tensor], second: Tensor) -> Tensor:
    if first is not None:
        return first
    return second
""",
    "bumped": """
def bumped(x: Optional[Tensor]) -> int:
    if x is None:
        return 0
    before = x.sum()
    x.add_(1)
    return int(x.sum() - before)
""",
    "raised": """
def raised(x: Tensor):
    if x.dim() < 3:
        x.unsqueeze_(-1)
""",
    "regrown": """
def regrown(x: Tensor, n: int):
    length = x.numel()
    x.resize_(n)[length:] = 1.0
""",
    "countdown": """
def countdown(fuel: List[int]) -> bool:
    fuel[0] -= 1
    return fuel[0] >= 0
""",
    "is_channels_last": """
def is_channels_last(x: Tensor) -> bool:
    return x.numel() == 0 or x.is_contiguous(memory_format=torch.channels_last)
""",
    "normalized": """
def normalized(x: Tensor, mean: Tensor, gain: Tensor) -> Tensor:
    return torch.batch_norm(x, gain, None, mean, torch.full([4], 3.0), False, 0.1, 1e-5, False)
""",
    "Box": """
@torch.jit.script
class Box:
    def __init__(self, v: Tensor, k: int):
        self.v = v
        self.k = k

    def step(self, v: Tensor) -> Tensor:
        old = self.v
        self.v = v
        self.k = (self.k + 1) % 5
        return old
""",
    "Counted": """
@torch.jit.script
class Counted:
    def __init__(self, box: Box):
        self.box = box

    def __enter__(self):
        self.box.k += 2

    def __exit__(self, kind: Any, value: Any, trace: Any):
        self.box.v.neg_()
        self.box.k -= 1
""",
    "mixed": """
def mixed(n: int, v: Tensor, vs: List[Tensor]) -> Union[int, Tensor, List[Tensor]]:
    if n % 3 == 0:
        return v
    if n % 3 == 1:
        return vs
    return n
""",
    "unite": """
def unite(u: Union[int, Tensor, List[Tensor]], v: Tensor) -> Tensor:
    if isinstance(u, Tensor):
        return u
    if isinstance(u, int):
        return v + u % 3
    u.append(v)
    return u[0]
""",
    "Layer": """
@torch.jit.interface
class Layer(torch.nn.Module):
    def forward(self, x: Tensor, n: int) -> Tensor:
        pass
""",
}
PARAMETERS = {
    "x": "Tensor",
    "n": "int",
    "y": "Tensor",
    "z": "Tensor",
    "g": "float",
    "flag": "bool",
    "name": "str",
    "given": "List[Tensor]",
    "maybe": "Optional[Tensor]",
    "seq": "Tensor",
    "image": "Tensor",
}
# Layers and the helper take only x and n.
STAND_INS = {
    "given": "given = [x[-1]]",
    "maybe": "maybe = x[0] if n > 1 else None",
    "seq": "seq = x[1:]",
    "image": "image = x[None, None].permute(0, 3, 1, 2)",
    "y": "y = x.flip(0)",
    "z": "z = x.t()",
    "g": "g = float(n)",
    "flag": "flag = n % 2 == 0",
    "name": 'name = "p"',
}
SETTABLE = ("v", "k", "on", "vs", "o", "d", "log", "p")
ANNOTATIONS = {
    "o": "Optional[Tensor]",
    "vs": "List[Tensor]",
    "d": "Dict[str, Tensor]",
    "slot": "Layer",
}
CHILDREN = {"left": "First", "right": "First", "other": "Second"}
INTERFACES = {"slot": "First()", "layers": "torch.nn.ModuleList([First(), Second()])"}
# What `peek` shows of an attribute. It copies, as state that reaches the caller is never folded.
PEEKS = {
    **dict.fromkeys([*"vuwh", "log", "buf", "pool"], "{0}.clone()"),
    **dict.fromkeys(["vs", "bufs"], "[item.clone() for item in {0}]"),
    "vss": "[[item.clone() for item in items] for items in {0}.copy()]",
    "d": "{0}.keys(), [item.clone() for item in {0}.values()]",
    "o": "either({0}, torch.zeros(1)).clone()",
    "p": "{0}[0].clone(), {0}[1]",
    "box": "{0}.v.clone(), {0}.k",
}


@dataclass
class Statement:
    text: str
    body: list = field(default_factory=list)
    otherwise: list = field(default_factory=list)

    def lines(self):
        yield self.text
        if self.text.endswith(":"):
            yield from _indented(_lines(self.body) or ["pass"])
        if self.otherwise:
            yield from ["else:", *_indented(_lines(self.otherwise))]


@dataclass
class Function:
    body: list
    results: list
    locals: dict

    def lines(self, header, stand_ins):
        lines = [*_lines(self.body), "return RESULT"]
        result = self.results[0] if stand_ins else f"({', '.join([*self.results, '0'])},)"
        lines = [line.replace("RESULT", result) for line in lines]
        for definitions in (self.locals, stand_ins):
            text = "\n".join(lines)
            lines[:0] = [line for name, line in definitions.items() if _uses(text, name)]
        return [header, *_indented(lines)]


@dataclass
class Case:
    """Source is rendered from the parts, with only the definitions that they use."""

    functions: dict
    attributes: dict
    shares_layer: bool
    steps: list
    preserve: tuple
    routes: list

    def source(self):
        methods = [name for name in ("forward", "second") if name in self.functions]
        listed = ", ".join(f"{name}: {type_}" for name, type_ in PARAMETERS.items())
        root = []
        for name in methods:
            root += ["@torch.jit.export"] * (name != "forward")
            root += self.functions[name].lines(f"def {name}(self, {listed}):", {})
        children = [name for name in CHILDREN if f"self.{name}" in "\n".join(root)]
        made = {name: f"{CHILDREN[name]}()" for name in children}
        made |= {name: new for name, new in INTERFACES.items() if f"self.{name}" in "\n".join(root)}
        header = "def forward(self, x: Tensor, n: int) -> Tensor:"
        classes = {
            name: self.functions[name].lines(header, STAND_INS)
            for name in ("First", "Second")
            if name in str(made)
        } | {"Root": root}
        code = "\n".join(line for lines in classes.values() for line in lines)
        used = {name: _attributes(lines, "self") for name, lines in classes.items()}
        used["Root"] |= {*self.preserve}
        for child in children:
            used[CHILDREN[child]] |= _attributes(root, f"self.{child}")
        owners = {"self": "Root"} | {f"self.{c}": CHILDREN[c] for c in children}
        shown = [
            PEEKS.get(name, "{0}").format(f"{owner}.{name}")
            for owner, cls in owners.items()
            for name in sorted(used[cls])
        ]
        root += [
            "@torch.jit.export",
            "def reseed(self, n: int):",
            "    torch.manual_seed(n)",
            "@torch.jit.export",
            "def peek(self):",
            f"    return ({', '.join([*shown, '0'])},)",
        ]
        parts = [self._class(name, lines, used[name], made) for name, lines in classes.items()]
        if _uses(code, "helper"):
            header = "def helper(x: Tensor, n: int) -> Tensor:"
            parts.insert(0, "\n".join(["", *self.functions["helper"].lines(header, STAND_INS), ""]))
        parts.append("\nmodel = torch.jit.script(Root())\n")
        if self.shares_layer and {"left", "right"} <= {*children}:
            parts.append("model.right = model.left\n")
        text = "".join(parts)
        for name in reversed(LIBRARY):
            text = LIBRARY[name] * bool(_uses(text, name)) + text
        return PRELUDE + text

    def _class(self, name, methods, used, children):
        children = children if name == "Root" else {}
        annotations = [f"{key}: {t}" for key, t in ANNOTATIONS.items() if key in {*used, *children}]
        fields = [f"self.{key} = {self.attributes[name][key]}" for key in sorted(used)]
        fields += [f"self.{child} = {new}" for child, new in children.items()]
        body = [*annotations, "def __init__(self):", *_indented(["super().__init__()", *fields])]
        return "\n".join(["", f"class {name}(torch.nn.Module):", *_indented(body + methods), ""])


def _attributes(lines, owner):
    return grammar.ATTRIBUTES.keys() & re.findall(rf"{owner}\.(\w+)", "\n".join(lines))


def _uses(text, name):
    return re.search(rf'(?<![\w."]){name}\b', text)


def _lines(statements):
    return [line for statement in statements for line in statement.lines()]


def _indented(lines):
    return [f"    {line}" for line in lines]


_SCOPES = {
    "helper": {},
    "layer": {"owner": ["self"], "self": ["self"], "helper": ["helper"]},
    "root": {
        "owner": ["self"] * 8 + ["self.left", "self.right", "self.other"],
        "self": ["self"],
        "helper": ["helper"],
        "child": ["self.left", "self.right", "self.other", "self.slot.forward"],
        "layers": ["self.layers"],
        "swap": ["self.slot = self.left", "self.slot = self.other"],
    },
}
_KIND = re.compile(r"\$([a-z_]+)")
_WRITES = re.compile(r"_\(|step|unite|\$child|\$helper")


class _Writer:
    """Each program favours a few productions, so that they meet each other often."""

    def __init__(self, random):
        self.random = random
        self.weights = {}
        self.rules = {}
        self.is_sparing = random.random() < 0.3
        """Whether it hardly writes. One write to an argument makes passes wary of all state."""
        weights = (5, 6, 3, 1, 1, 3, random.choice([0, 0, 12]), 0.5)
        self.mix = [weight * random.choice([0.2, 1, 2]) for weight in weights]
        if self.is_sparing:
            self.mix = [{"assign": 1, "repeat": 2}.get(kind, 0.05) for kind in grammar.STATEMENTS]

    def choose(self, rules, depth=0):
        rules = [rule for rule in rules if all(kind in self.rules for kind in _KIND.findall(rule))]
        if self.is_sparing and depth:
            rules = [rule for rule in rules if not _WRITES.search(rule)] or rules
        for rule in rules:
            if rule not in self.weights:
                self.weights[rule] = self.random.choice([0.05, 0.3, 1, 3])
        # The deeper, the less likely is a production that nests further.
        weights = [
            self.weights[rule] * (4, 0.5, 0.05, 0.01, 0.001)[min(depth, 4)] ** _nests(rule)
            for rule in rules
        ]
        chosen = self.random.choices(rules, weights)[0] if rules else "pass"
        if chosen in grammar.LOCALS or re.fullmatch(r"\$owner\.\w+", chosen):
            self.weights[chosen] += 2  # what was used tends to be used again
        return chosen

    def expand(self, rules, depth=0):
        def inner(match):
            text = self.expand(self.rules[match[1]], depth + 1)
            return f"({text})" if re.search(r"^-|% \d+$", text) else text

        return _KIND.sub(inner, self.choose(rules, depth))

    def block(self, length, depth=0, in_loop=False):
        return [self.statement(depth, in_loop) for _ in range(length)]

    def statement(self, depth, in_loop):
        random = self.random
        if depth < 2 and random.random() < 0.2:
            header = self.expand(grammar.BLOCKS)
            is_branch = header.startswith("if")
            in_loop = (in_loop and is_branch) or header.startswith(("for", "while"))
            body = self.block(random.randint(1, 3), depth + 1, in_loop)
            if is_branch and random.random() < 0.25:
                exits = [
                    "return RESULT",
                    'raise ValueError("no")',
                    *["break", "continue"] * in_loop,
                ]
                body.append(Statement(random.choice(exits)))
            otherwise = self.block(random.randint(0, 2) * is_branch, depth + 1, in_loop)
            return Statement(header, body, otherwise)
        (kind,) = random.choices(list(grammar.STATEMENTS), self.mix)
        text = self.expand(grammar.STATEMENTS[kind])
        if (target := text.split()[0]) in grammar.LOCALS:
            self.weights[target] = self.weights.get(target, 0) + 6
        return Statement(text)

    def function(self, scope, length):
        self.rules = grammar.EXPRESSIONS | _SCOPES[scope]
        initial = {name: self.expand(rules) for name, rules in grammar.LOCALS.items()}
        body = self.block(self.random.randint(1, length))
        results = [self.expand(["$result" if scope == "root" else "$batch"])]
        text = "\n".join(_lines(body)) * (scope == "root")
        for name, shown in grammar.SHOWN.items():
            if _uses(text, name) and self.random.random() < 0.8:
                results.append(self.random.choice(shown).replace("@", name))
        return Function(body, results, {name: f"{name} = {rule}" for name, rule in initial.items()})


def _nests(rule):
    return any(kind not in ("owner", "self", "small") for kind in _KIND.findall(rule))


_EXTRAS = {None: 16, "scribble": 3, "set": 4, "peek": 1, "copy": 0.2, "recompile": 0.1}


def _steps(random, methods):
    """Each step is an action and the seed of its details. Few things change from call to call."""
    steps, seeds = [], {}
    names = [*PARAMETERS, "rows", "layout", "aliases"]
    restless = {name: random.choice([0, 0, 0.15, 0.9]) for name in names}
    restless |= {name: random.choice([0, 0.7, 0.9, 1]) for name in ("rows", "n", "seq", "image")}
    for _ in range(random.randint(3, 16)):
        for name in names:
            if name not in seeds or random.random() < restless[name]:
                seeds[name] = random.randrange(1000)
        steps.append((random.choice(methods), dict(seeds)))
        (extra,) = random.choices(list(_EXTRAS), list(_EXTRAS.values()))
        steps += [(extra, random.randrange(1000))] * bool(extra)
    return [*steps, ("scribble", 15), ("peek", 0)]


def random_case(random):
    writer = _Writer(random)
    methods = random.choice([["forward"], ["forward"], ["forward", "forward", "second"]])
    length = 3 if writer.is_sparing else 7
    functions = {
        name: writer.function("root", length if name == "forward" else 2) for name in methods
    }
    functions |= {name: writer.function("layer", 2) for name in ("First", "Second")}
    functions["helper"] = writer.function("helper", 2)
    attributes = {
        owner: {name: random.choice(rules) for name, rules in grammar.ATTRIBUTES.items()}
        for owner in ("Root", "First", "Second")
    }
    steps = _steps(random, methods)
    is_late = steps[1][0] != "recompile" and random.random() < 0.25
    steps.insert(2 * is_late, ("transform", 0))
    steps.insert(0, ("reseed", random.randrange(1000)))
    preserve = tuple(random.sample(SETTABLE, random.choice([0, 0, 0, 1, 2])))
    shares_layer = random.random() < 0.5
    return Case(
        functions, attributes, shares_layer, steps, preserve, routes.all_routes(random, preserve)
    )


CASES = st.randoms(use_true_random=True).map(random_case)
