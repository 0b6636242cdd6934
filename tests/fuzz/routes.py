"""Ways to take a loaded model through the compiler."""

import copy
import pickle
from typing import NamedTuple

from xdsl.context import Context

import verglas
from verglas.dialects.verification import verify_program
from verglas.module import module_of
from verglas.transforms import PASSES

FOLDING = [
    "script-inline",
    "script-devirtualize",
    "script-fold-state",
    "script-peepholes",
    "aten-fold-constants",
    "script-dce",
    "script-cse",
    "aten-fuse-linear",
    "aten-fold-weights",
    "script-scalarize-lists",
    "script-prune",
]
_FINISHING = ["script-freeze", "script-partition", "script-outline"]
_FORCIBLE = (
    "add add_ append cat clone copy_ fmod neg_ reshape select size slice t unfold __getitem__"
)


class Route(NamedTuple):
    passes: tuple = ()
    options: dict | None = None
    """Those of `verglas.compile`, if the model is then compiled."""
    through_text: bool = False
    preserve: tuple = ()

    def transform(self, model):
        if self.passes:
            ir = model.to_ir()
            options = {
                "script-entry-points": {"preserve": self.preserve},
                "script-freeze": {"preserve": self.preserve},
                "script-partition": {"backend": "numpy"},
            }
            for name in self.passes:
                PASSES[name]()(**options.get(name, {})).apply(Context(), ir)
            verify_program(ir)
            model = module_of(ir)
        if self.options is not None:
            modules = [name for name in self.options["fallback_modules"] if hasattr(model, name)]
            options = self.options | {"fallback_modules": modules}
            model = verglas.compile(model, preserve=self.preserve, **options)
        return self.copy(model) if self.through_text else model

    def recompile(self, model):
        return verglas.compile(model, "numpy", preserve=self.preserve, min_block_size=1)

    def copy(self, model):
        return pickle.loads(pickle.dumps(model)) if self.through_text else copy.deepcopy(model)


def all_routes(random, preserve):
    """The interpreter, the passes up to some point, freezing, and each backend."""
    folding = random.sample(FOLDING, len(FOLDING)) if random.random() < 0.3 else FOLDING
    passes = ("script-entry-points", *folding, *_FINISHING)
    ways = [
        ((), None),
        (passes[: random.randint(1, len(passes))], None),
        (("script-freeze",), None),
        *(((), _options(random, backend)) for backend in ("numpy", "tensors-only", "native")),
    ]
    textual = random.randrange(len(ways))
    return [Route(*way, number == textual, preserve) for number, way in enumerate(ways)]


def _options(random, backend):
    forced = random.sample(_FORCIBLE.split(), random.choice([0, 0, 1, 3]))
    return {
        "backend": backend,
        "fallback_ops": [f"aten::{name}" for name in forced],
        "fallback_modules": random.choice([[], [], ["left"], ["other", "right"]]),
        "min_block_size": random.choice([None, 0, 1, 1, 3]),
    }
