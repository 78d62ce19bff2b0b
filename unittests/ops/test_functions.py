import numpy as np
import pytest
from support import T, constant

import stablehlo_ext as sx

X = sx.ShapedArray((2,), np.float32)


@pytest.mark.parametrize(
    ("body", "count"),
    [
        (lambda x: None, 0),
        (lambda x: x, 1),
        (lambda x: (x, sx.stablehlo.AbsOp(x)), 2),
        (lambda x: sx.dynamic_top_k(x, 1), 2),
    ],
)
def test_what_a_body_may_return(m, body, count):
    assert len(sx.function("f", [X])(body).type.results) == count
    assert m.operation.verify()


def test_a_nested_function_goes_to_the_module(m):
    @sx.function("main", [X])
    def _(x):
        helper = sx.function("helper", [X], public=False)(lambda y: y)
        return sx.custom_call("k", result_types=[], operands=[], called_computations=[helper])

    assert sx.diagnose(m) == []
    assert "\n  func.func private @helper" in str(m)


def test_a_failed_body_leaves_nothing_and_its_values_stay_usable(m):
    outside, seen = constant(np.float32([1, 2])), []
    before = str(m)

    def body(x):
        seen.append(sx.stablehlo.add(x, outside))
        raise KeyError

    with pytest.raises(KeyError):
        sx.function("f", [X])(body)
    assert (str(m), list(outside.uses)) == (before, [])
    assert "stablehlo.add" in str(seen[0].owner)
    assert sx.function("f", [])(lambda: None).sym_name.value == "f"


def test_a_name_is_checked_against_the_module_as_it_is_now(m):
    renamed = sx.function("a", [])(lambda: None)
    renamed.attributes["sym_name"] = sx.ir.StringAttr.get("b")
    sx.func.FuncOp("c", ([], []), visibility="private", ip=sx.ir.InsertionPoint(renamed))
    for name in "bc":
        with pytest.raises(ValueError, match=f"already has a symbol @{name}"):
            sx.function(name, [])(lambda: None)
    sx.function("a", [])(lambda: None)
    assert m.operation.verify()


def test_mistakes(m):
    sx.function("f", [])(lambda: None)
    with pytest.raises(ValueError, match="already has a symbol @f"):
        sx.function("f", [])(lambda: None)
    with pytest.raises(TypeError, match="returned value 0"):
        sx.function("g", [])(lambda: [3])
    with pytest.raises(TypeError, match="arg_types"):
        sx.function("g", T("tensor<f32>"))(lambda x: x)
    assert len(m.body.operations) == 1
