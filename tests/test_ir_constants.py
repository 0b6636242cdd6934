"""Constants in hand-written IR: their exact bits, and that nothing writes to them."""

import io

import ml_dtypes
import numpy as np
import pytest

import verglas

FLOATS = {"f16": np.float16, "bf16": ml_dtypes.bfloat16, "f32": np.float32, "f64": np.float64}


def read(text):
    return verglas.load(io.BytesIO(text.encode()))


@pytest.mark.parametrize("name", FLOATS)
@pytest.mark.parametrize(
    "numbers",
    [[-np.inf] * 2, [np.nan] * 2, [np.inf, 1.0], [0.0, -0.0], [-0.0, 0.0], [16777218.0, 6e-8]],
)
def test_floats_in_hexadecimal_are_bits_and_survive_a_save(name, numbers, tmp_path):
    with np.errstate(over="ignore"):
        want = np.array(numbers).astype(FLOATS[name])
    first, second = (f"0x{bits:X}" for bits in want.view(f"u{want.itemsize}").tolist())
    elements = first if first == second else f"[{first}, {second}]"
    type_ = f"tensor<2x{name}>"
    model = read(f"""func.func @f() -> ({type_}, {type_}, {type_}) {{
      %listed = arith.constant dense<{elements}> : {type_}
      %bytes = arith.constant dense<"0x{want.tobytes().hex()}"> : {type_}
      %first = arith.constant {first} : {name}
      %second = arith.constant {second} : {name}
      %scalars = tensor.from_elements %first, %second : {type_}
      return %listed, %bytes, %scalars : {type_}, {type_}, {type_}
    }}""")
    model.save(tmp_path / "model.mlir")
    for each in (model, verglas.load(tmp_path / "model.mlir")):
        assert [got.tobytes() for got in each.f()] == [want.tobytes()] * 3


def test_a_constant_that_a_submodule_keeps_and_writes_is_refused():
    text = """
    script.class module @Part {
      script.field "items" : !script.list<int>
      script.method "reset" = @reset
      script.method "grow" = @grow
    }
    script.class module @Whole {
      script.field "part" : !script.object<@Part>
    }
    script.container @items = [] : !script.list<int>
    script.object @part : @Part {
      script.slot "items" = @items
    }
    script.object root @self : @Whole {
      script.slot "part" = @part
    }
    func.func private @reset(%self: !script.object<@Part>) {
      %start = START : !script.list<int>
      script.setattr %self["items"] = %start
      return
    }
    func.func private @grow(%self: !script.object<@Part>, %n: i64) {
      %items = script.getattr %self["items"] : !script.list<int>
      %same = aten.append(%items, %n) : !script.list<int>
      return
    }
    """
    with pytest.raises(verglas.FormatError, match=r"aten\.append at .* may write to the constant"):
        read(text.replace("START", "script.constant []"))
    part = read(text.replace("START", "script.list()")).part
    for n in (1, 2):
        part.reset()
        part.grow(n)
        assert part.items == [n]
