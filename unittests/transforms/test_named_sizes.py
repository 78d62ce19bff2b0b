import jax
import numpy as np
import pytest
from support import EXPORT

import stablehlo_ext as sx
from stablehlo_ext.tools import opt

SPELLED = "b^2 + 1, 2*t - 1, floordiv(b, 2), mod(b, 3), max(b, t), 10*t^2 - b*t"
TYPES = "(tensor<2xf32>, tensor<5x2xf32>, tensor<26x3x2x2x5x30xf32>, tensor<5x2xui32>)"


@pytest.fixture(scope="module")
def export():
    scope = jax.export.SymbolicScope()

    def spec(text, dtype=np.float32):
        return jax.ShapeDtypeStruct(jax.export.symbolic_shape(text, scope=scope), dtype)

    arguments = {"w": spec("2")}, spec("b, t"), spec(SPELLED), spec("b", jax.random.key(0).dtype)
    return jax.export.export(jax.jit(lambda unused, x, y, keys: (x, y.sum(), keys)))(*arguments)


def inputs(module):
    return str(module.body.operations[0].type).partition(" -> ")[0]


def test_each_form_of_an_export_knows_its_names(export):
    text = str(sx.parse(export))
    for form in (export, sx.parse(export.serialize()), sx.parse(text), sx.decompose(export)):
        assert inputs(sx.specialize(form, sizes={"b": 5, "t": np.int64(2)})) == TYPES


@pytest.mark.parametrize("given", [[{"w": None}, "f32[5,2]", None, None], ["f32[5,2]", None, None]])
def test_sizes_beside_types(export, given):
    assert inputs(sx.specialize(export, given, sizes={"b": 5, "t": 2})) == TYPES
    with pytest.raises(
        ValueError, match="argument 1 is tensor<5x2xf32> in arg_types, but by sizes t = 3"
    ):
        sx.specialize(export, given, sizes={"b": 5, "t": 3})


@pytest.mark.parametrize(
    ("sizes", "complaint"),
    [
        ({"b": 2, "k": 1}, "needs a value for v: the module's sizes are b, v, k"),
        (None, "needs a value for b, v, k"),
        ({"b": 2, "k": 1, "V": 4}, "sizes has V, but the module's sizes are b, v, k"),
        ({"b": 0, "k": 1, "v": 4}, "Expected value >= 1 for dimension variable 'b'"),
        ({"b": 1, "k": 5, "v": 4}, "v >= k"),
        ({"b": 1.5, "k": 1, "v": 4}, r"sizes\['b'\]"),
        ("b=2", "sizes must be a mapping"),
    ],
)
def test_mistakes(sizes, complaint):
    with pytest.raises((ValueError, TypeError), match=complaint):
        sx.specialize(sx.load(EXPORT), sizes=sizes)


def test_a_module_that_names_no_size():
    module = sx.parse("func.func @main(%x: tensor<?xf32>) { return }")
    with pytest.raises(ValueError, match="needs an entry in arg_types: the module names no size"):
        sx.specialize(module)


def test_the_flag(capfd):
    assert opt.main([str(EXPORT), "--specialize=f32[2,11], f32[2,3]"]) == 0
    wanted = capfd.readouterr().out
    assert opt.main([str(EXPORT), "--sizes=b=2, v = 11", "--sizes", "k=3"]) == 0
    assert capfd.readouterr().out == wanted
    for bad in ("2,11", "b=x", "b=2,v=11,k=3,b=3"):
        assert opt.main([str(EXPORT), f"--sizes={bad}"]) == 2


def test_a_compiled_export_takes_keywords():
    x, y = np.float32(5), np.float32(2)
    export = jax.export.export(jax.jit(lambda x, *, y: x - y))(x, y=y)
    assert sx.compile(export)(x, y=y) == sx.evaluate(export, x, y) == [3]
    with pytest.raises(ValueError, match="the function's arguments are"):
        sx.compile(export)(x, z=y)
