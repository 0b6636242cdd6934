"""Programs with state, aliasing and interfaces, which every stage must run as TorchScript does."""

import importlib
import pkgutil

from tests.conformance import cases

CASES = {
    f"{family.name}.{name.removeprefix('case_')}": case
    for family in pkgutil.iter_modules(cases.__path__)
    for name, case in vars(importlib.import_module(f"{cases.__name__}.{family.name}")).items()
    if name.startswith("case_")
}
