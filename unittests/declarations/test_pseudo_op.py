import numpy as np
import pytest
from support import T

import stablehlo_ext as sx


class Scale(sx.PseudoOpAdaptor):
    target = "my.scale"

    x = sx.Operand("I1", sx.TensorOf(sx.FLOAT, min_rank=1))
    factor = sx.Operand("I2", sx.TensorOf(sx.FLOAT, rank=0))
    y = sx.Result("O1", sx.TensorOf(sx.FLOAT, min_rank=1))

    @sx.constraint("C1", "shape(y) = shape(x)")
    def _same_shape(self):
        return sx.compatible(sx.shape(self.x), sx.shape(self.y))


def scale(x="2xf32", factor="f32", y="2xf32", **options):
    def source(text):
        return sx.custom_call("source", result_types=[T(f"tensor<{text}>")], operands=[])

    operands = [source(x), source(factor)] if factor else [source(x)]
    return sx.custom_call(
        "my.scale", result_types=[T(f"tensor<{y}>")], operands=operands, **options
    )


def labels(module, *adaptors):
    return [d.label for d in sx.diagnose(module, adaptors=adaptors or [Scale])]


def test_a_users_op_takes_ten_lines(m):
    scale(y="3xf32")
    assert sx.diagnose(m) == []
    [found] = sx.diagnose(m, adaptors=[*sx.DYNAMIC_OPS, Scale])
    assert found.place.filename == __file__
    assert str(found) == (
        f"{found.place}: error: my.scale (C1): expects shape(y) = shape(x), "
        "got x: tensor<2xf32>, y: tensor<3xf32>"
    )


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, []),
        ({"factor": None, "y": "3xf32"}, ["arity"]),
        ({"x": "*xf32"}, ["I1"]),
        ({"factor": "i32", "y": "3xf32", "has_side_effect": True}, ["attribute", "I2", "C1"]),
    ],
)
def test_every_fault_is_reported_and_none_cascades(m, options, expected):
    scale(**options)
    assert labels(m) == expected


def test_a_rule_that_needs_a_missing_rank_passes(m):
    class AnyRank(Scale):
        x = sx.Operand("I1", sx.TensorOf(sx.FLOAT))

    scale(x="*xf32")
    assert labels(m, AnyRank) == []


def test_a_subclass_adds_rules(m):
    class Strict(Scale):
        @sx.constraint("C2", "element_type(factor) = element_type(x)", severity="warning")
        def _same_element(self):
            return sx.element_type(self.factor) == sx.element_type(self.x)

    op = scale(factor="f16")
    assert (labels(m, Strict), labels(m, Scale)) == (["C2"], [])
    Strict(op).verify()
    assert [rule.label for rule in Strict.rules] == "arity attribute I1 I2 O1 C1 C2".split()


def test_constraints_see_the_adaptor_itself_and_may_raise(m):
    class Limited(Scale):
        def __init__(self, op):
            super().__init__(op)
            self.limit = 1

        @sx.constraint("C2", "a config that is not there")
        def _raises(self):
            return self.extra_attributes["missing"]

        @sx.constraint("C3", "size(x) <= limit")
        def _small(self):
            return sx.shape(self.x)[0] <= self.limit

    adaptor = Limited(scale())
    assert labels(m, Limited) == ["C2", "C3"]
    adaptor.limit = 2
    [found] = adaptor.diagnose()
    assert "raised KeyError('missing')" in found.message


def test_accessors_read_the_live_op(m):
    op = scale()
    adaptor = Scale(op)
    assert (adaptor.x, adaptor.y, adaptor.diagnose()) == (op.operands[0], op.result, [])
    op.operands[0] = op.operands[1]
    assert adaptor.x == op.operands[1]
    assert [d.label for d in adaptor.diagnose()] == ["I1"]


def test_match_and_find(m):
    op = scale()
    assert Scale.find(m) == Scale.find(op) == [Scale.match(op)]
    assert Scale.match(op.operands[0].owner) is None
    assert Scale.match(m.operation) is None
    with pytest.raises(ValueError, match="must call @my.scale"):
        Scale(op.operands[0].owner)


def test_mistakes(m):
    with pytest.raises(sx.VerificationError, match="arity"):
        _ = Scale(scale(factor=None)).x
    with pytest.raises(TypeError, match="must set `target`"):
        sx.diagnose(m, adaptors=[sx.PseudoOpAdaptor])
    with pytest.raises(TypeError, match=r"adaptors\[0\]"):
        sx.diagnose(m, adaptors=[np.ndarray])
    with pytest.raises(TypeError, match="allowed_attributes"):
        type("Typo", (Scale,), {"allowed_attributes": "axis"})
    with pytest.raises(TypeError, match="root"):
        sx.verify("module {}")
    with pytest.raises(TypeError, match="custom_call"):
        sx.CustomCallAdaptor(m)
