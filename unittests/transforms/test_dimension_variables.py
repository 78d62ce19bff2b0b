import jax
import numpy as np
import pytest
from support import EXPORT

import stablehlo_ext as sx
from stablehlo_ext.cli import opt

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


def test_some_sizes_are_fixed_now_and_the_others_later(export):
    partly = sx.specialize(export, sizes={"b": 5, "t": None})
    assert inputs(partly) == (
        "(tensor<2xf32>, tensor<5x?xf32>, tensor<26x?x2x2x?x?xf32>, tensor<5x2xui32>)"
    )
    for form in (partly, sx.parse(str(partly))):
        assert sx.summary(form).sizes == ("t",)
        assert inputs(sx.specialize(form, sizes={"t": 2})) == TYPES


def test_each_way_to_leave_a_size_dynamic(capfd):
    export = sx.load(EXPORT)
    partly = sx.specialize(export, sizes={"b": 1, "v": None, "k": 2})
    assert inputs(partly) == "(tensor<1x?xf32>, tensor<1x2xf32>)"
    assert str(sx.specialize(export, "f32[1,?], tensor<1x2xf32>")) == str(partly)
    assert str(sx.specialize(export, "f32[?,?], f32[?,2]", sizes={"b": 1})) == str(partly)
    assert opt.main([str(EXPORT), "--sizes=b=1,v=?,k=2"]) == 0
    assert capfd.readouterr().out.strip() == str(partly).strip()
    assert sx.evaluate(partly, [[1, 9, 3, 7]], [[0, 5]])[0].tolist() == [[3]]
    with pytest.raises(ValueError, match="v >= k"):
        sx.evaluate(partly, [[1]], [[0, 5]])


def test_mistakes_with_dynamic_sizes():
    export = sx.load(EXPORT)
    with pytest.raises(ValueError, match="Expected value >= 1 for dimension variable 'b'"):
        sx.specialize(export, sizes={"b": 0, "v": None, "k": 2})
    with pytest.raises(ValueError, match="inconsistency"):
        sx.specialize(export, "f32[1,?], f32[2,?]")
    with pytest.raises(ValueError, match="in arg_types, but by sizes v = None"):
        sx.specialize(export, "f32[1,5], f32[1,2]", sizes={"v": None})
    spec = jax.ShapeDtypeStruct(jax.export.symbolic_shape("t, b + t"), np.float32)
    with pytest.raises(ValueError, match="b cannot be fixed alone"):
        sx.specialize(jax.export.export(jax.jit(abs))(spec), sizes={"b": 1, "t": None})


def test_a_fixed_size_reaches_the_results():
    def function(x):
        return x[1:, ::2], jax.numpy.pad(x, 1), x.reshape(x.shape[0], 1, -1) + x[0, 0]

    spec = jax.ShapeDtypeStruct(jax.export.symbolic_shape("b, t"), np.float32)
    partly = sx.specialize(jax.export.export(jax.jit(function))(spec), "f32[3,?]")
    assert sx.summary(partly).results == ("tensor<2x?xf32>", "tensor<5x?xf32>", "tensor<3x1x?xf32>")
    x = np.arange(12, dtype=np.float32).reshape(3, 4)
    for got, expected in zip(sx.evaluate(partly, x), function(x), strict=True):
        np.testing.assert_array_equal(got, expected)
