"""Generated programs that once went wrong, and that no simpler one stands for."""

from types import SimpleNamespace

from tests.fuzz.programs import LIBRARY, PARAMETERS, PRELUDE
from tests.fuzz.routes import Route
from tests.fuzz.running import find_fault

UNITING = """
class Root(torch.nn.Module):
    vs: List[Tensor]
    d: Dict[str, Tensor]
    def __init__(self):
        super().__init__()
        self.d = {"p": numbers(4)}
        self.u = numbers(4)
        self.v = base[1]
        self.vs = [shared, shared]
    def forward(self, PARAMETERS):
        a = y + 1
        v = y[-1] + 1
        vs = self.vs
        u = mixed(n, x[0], given)
        m = image + 1
        if ("r" in self.d):
            pass
        else:
            if torch.equal(self.u, self.u):
                u = mixed(m.size(2), (self.u if (x is y) else self.u), vs)
        for v in self.d.values():
            pass
        self.v = unite(u, self.u)
        return (a.clone(), v, 0,)

model = torch.jit.script(Root())
"""
SEEDS = [
    "x",
    "n",
    "y",
    "z",
    "g",
    "flag",
    "name",
    "given",
    "maybe",
    "seq",
    "image",
    "rows",
    "layout",
    "aliases",
]
CALLS = [
    (876, 478, 303, 188, 695, 22, 734, 644, 47, 345, 240, 114, 578, 287),
    (876, 478, 85, 188, 695, 22, 734, 644, 165, 759, 240, 345, 578, 287),
    (876, 478, 308, 188, 695, 22, 734, 644, 542, 900, 676, 178, 578, 287),
    (876, 478, 199, 188, 695, 22, 734, 644, 88, 365, 797, 647, 578, 287),
    (876, 478, 573, 188, 695, 22, 734, 644, 474, 489, 694, 164, 578, 287),
    (876, 478, 424, 188, 695, 22, 734, 644, 417, 489, 500, 686, 578, 287),
    (876, 478, 123, 188, 695, 22, 734, 644, 147, 200, 201, 572, 578, 287),
]


def test_a_union_is_not_taken_for_a_list_on_a_way_that_no_call_takes():
    listed = ", ".join(f"{name}: {type_}" for name, type_ in PARAMETERS.items())
    source = PRELUDE + LIBRARY["mixed"] + LIBRARY["unite"] + UNITING.replace("PARAMETERS", listed)
    steps = [("transform", 0), *(("forward", dict(zip(SEEDS, x, strict=True))) for x in CALLS)]
    route = Route(options={"backend": "numpy", "fallback_modules": []})
    assert find_fault(SimpleNamespace(source=lambda: source, steps=steps, routes=[route])) is None
