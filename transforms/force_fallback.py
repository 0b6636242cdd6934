"""Marks the ops that the user wants left to the interpreter. The marks survive inlining."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import func, scf
from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.ir import Block, Operation, Region
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.rewriter import InsertPoint

from verglas.analysis.graphs import reachable
from verglas.dialects import script
from verglas.dialects.aten import AtenOp
from verglas.dialects.literals import Ref
from verglas.dialects.regions import body_of, ops_in, terminator
from verglas.errors import UsageError, unknown_name
from verglas.operators import table, types
from verglas.operators.schema import qualified_name
from verglas.transforms.entry_points import object_in
from verglas.transforms.rewriting import FALLBACK, Pattern, sweep

FORCED = StringAttr("forced")


class ForgetPlacement(Pattern[Operation]):
    matches = Operation

    def rewrite(self, op: Operation, rewriter: PatternRewriter) -> None:
        op.attributes.pop(FALLBACK, None)


@dataclass
class ForceOperators(Pattern[AtenOp]):
    matches = AtenOp
    names: set[str]

    def rewrite(self, op: AtenOp, rewriter: PatternRewriter) -> None:
        if op.operator_name in self.names:
            op.attributes[FALLBACK] = FORCED


@dataclass
class ForceMethods(Pattern[func.FuncOp]):
    """Instances share their class's code, so a method tests its object; freezing folds the test."""

    matches = func.FuncOp
    objects: dict[func.FuncOp, list[script.ObjectOp] | None]
    """None stands for every object of the class."""

    def rewrite(self, op: func.FuncOp, rewriter: PatternRewriter) -> None:
        if op not in self.objects:
            return
        block, objects = op.body.block, self.objects[op]
        if objects is None:
            return _force(body_of(block))
        end = terminator(block)
        ordinary = Block([*map(block.detach_op, body_of(block)), scf.YieldOp(*end.operands)])
        forced = Region()
        Region(ordinary).clone_into(forced)
        _force(body_of(forced.block))
        tests: list[Operation] = [script.ConstantOp.of(False, types.BOOL)]
        for instance in objects:
            known = script.ConstantOp.of(Ref(instance.symbol), instance.type)
            same = script.SameOp.of([block.args[0], known.result], types.BOOL)
            tests += [known, same, AtenOp.of("aten::__or__", [*tests[-1].results, same.result])]
        choice = scf.IfOp(tests[-1].results[0], end.operand_types, forced, ordinary.parent)
        rewriter.insert([*tests, choice], InsertPoint.before(end))
        end.operands = choice.results
        return None


def _force(ops: list[Operation]) -> None:
    for op in (inner for top in ops for inner in ops_in(top)):
        if isinstance(op, AtenOp | func.CallOp | script.MemberCallOp):
            op.attributes[FALLBACK] = FORCED


def _paths(program: ModuleOp) -> dict[str, script.ObjectOp]:
    root = script.find_root(program)
    found = {"": root} if root else {}

    def children(path: str) -> list[str]:
        above = {found[".".join(path.split(".")[:i])] for i in range(path.count(".") + 1)}
        inside = {f"{path}.{s.key}".lstrip("."): object_in(s) for s in found[path].slots()}
        new = {name: child for name, child in inside.items() if child and child not in above}
        found.update(new)
        return list(new)

    reachable(list(found), children)
    return found


def _spellings(cls: script.ClassOp) -> set[str]:
    parts = [part for part in cls.symbol.split(".") if not part.startswith("___torch_mangle_")]
    return {parts[-1], ".".join(parts), cls.symbol}


def force_operators(program: ModuleOp, ops: tuple[str, ...]) -> None:
    for name in ops:
        if not table.overloads(qualified_name(name)):
            raise unknown_name("operator", name, table.names())
    if ops:
        sweep(program.body, ForceOperators({qualified_name(name) for name in ops}))


def force_fallback(program: ModuleOp, ops: tuple[str, ...], modules: tuple[str, ...]) -> None:
    if script.is_frozen(program):  # it may have been partitioned with other options
        sweep(program.body, ForgetPlacement())
    force_operators(program, ops)
    if not modules:
        return
    if script.is_frozen(program):
        raise UsageError("a frozen model has no modules left; give the model as it was loaded")
    classes = [op for op in program.ops if isinstance(op, script.ClassOp)]
    paths = _paths(program)
    chosen: dict[script.ClassOp, list[script.ObjectOp]] = defaultdict(list)
    whole = set()
    for name in modules:
        if name in paths:
            chosen[paths[name].cls].append(paths[name])
        elif named := [cls for cls in classes if name in _spellings(cls)]:
            whole.update(named)
        else:
            known = [*paths, *(spelling for cls in classes for spelling in _spellings(cls))]
            raise unknown_name("module", name, known)
    # A container such as a ModuleList has no code of its own, so its members are forced too.
    members = reachable(
        [o for o in paths.values() if o.cls in whole or o in chosen.get(o.cls, ())],
        lambda o: [] if _has_code(o) else filter(None, map(object_in, o.slots())),
    )
    for instance in members:
        if instance not in chosen[instance.cls]:
            chosen[instance.cls].append(instance)
    objects = {
        method.function: None if cls in whole else chosen[cls]
        for cls in {*chosen, *whole}
        for method in cls.methods()
    }
    sweep(program.body, ForceMethods(objects))


def _has_code(instance: script.ObjectOp) -> bool:
    return any(not method.key.startswith("__") for method in instance.cls.methods())


@dataclass(frozen=True)
class ForceFallback(ModulePass):
    """Marks operators (`aten::cat`) and modules (a class name or a path) for the interpreter."""

    name = "script-force-fallback"
    ops: tuple[str, ...] = ()
    modules: tuple[str, ...] = ()

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        force_fallback(op, self.ops, self.modules)
