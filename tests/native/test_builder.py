import pytest

from verglas.lowering.llvm.builder import Builder

TRAPPING = {
    "load float": lambda code, place, n: place.load("float", pure=True),
    "sdiv": lambda code, place, n: 7 // n,
    "urem": lambda code, place, n: code.binary("urem", 7, n),
}


def in_a_branch(code, n):
    with code.when(n > 0):
        yield


def in_a_loop_that_may_be_empty(code, n):
    yield from code.range(0, n)


def after_a_way_out_of_a_loop(code, n):
    with code.repeat() as proceed_if:
        with code.when(n < 5):
            proceed_if(n > 0)
        yield


def after_a_return(code, n):
    for _ in code.range(0, 4):
        with code.when(n <= 0):
            code.leave()
        yield


def before_and_after(shape, instruction):
    """The text of a function, split where the instruction is."""
    code = Builder(set(), "ptr", "i64")
    place, n = code.parameters
    for _ in shape(code, n):
        for _ in code.range(0, 4):
            code.write("; repeated")
            TRAPPING[instruction](code, place, n)
    code.leave()
    return code.definition("void @f").split(instruction)


@pytest.mark.parametrize("instruction", TRAPPING)
@pytest.mark.parametrize(
    "shape", [in_a_branch, in_a_loop_that_may_be_empty, after_a_way_out_of_a_loop, after_a_return]
)
def test_what_can_trap_leaves_certain_loops_but_no_guard(shape, instruction):
    before, after = before_and_after(shape, instruction)
    assert before.count("br i1") == (2 if shape is after_a_way_out_of_a_loop else 1)
    assert "; repeated" in after
