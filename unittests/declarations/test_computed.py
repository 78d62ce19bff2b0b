"""Sizes, computed fields, scratch, tokens and the kinds of attribute, without JAX."""

import dataclasses
import enum
import functools
import math

import numpy as np
import pytest
from support import build, constant

import stablehlo_ext as sx
from stablehlo_ext.notebook.calls import declaration_html
from stablehlo_ext.notebook.rule_status import rule_statuses

f32 = np.float32


def aval(*shape, dtype=f32):
    return sx.ShapedArray(shape, dtype)


def declare(base=sx.Kernel, **members):
    return type("Mine", (base,), {"target": "mine", "x": sx.Operand(type="f32[n]"), **members})


def labels(text, kernel):
    return [d.label for d in sx.diagnose(sx.parse(text), kernels=[kernel])]


class Tiled(sx.Kernel):
    target = "tiled"
    work = sx.Scratch(type="u8[2 * room]")
    x = sx.Operand(type="f32[*batch, d]")
    y = sx.Result(type="f32[*batch, d]")
    batch, d = sx.Size(), sx.Size()
    room = sx.Size(value=lambda self: int(self.tiles) * self.tile_bytes())
    tile = sx.Attr(np.int32, default=2)
    tiles = sx.Attr(np.int64, value=lambda self: math.ceil(self.d / int(self.tile)))

    def tile_bytes(self):
        return 4 * int(self.tile)

    def decompose(self):
        return sx.Tensor(self.x) + self.room


def test_computed_fields_are_built_read_and_decomposed():
    module = build([aval(None, 3)], Tiled.build)
    [call] = Tiled.find(module)
    assert (call.batch, call.d, call.tiles, call.room) == ((None,), 3, 2, 16)
    assert call.backend_config == {"tile": 2, "tiles": 2}
    y, work = sx.evaluate(module, [[0, 1, 2]], kernels=[Tiled])
    assert (y.tolist(), work.tolist()) == ([[16, 17, 18]], [0] * 32)
    assert all(text in declaration_html(Tiled) for text in ("scratch", "computed", "independent"))


def test_the_verifier_holds_a_static_call_to_what_is_computed():
    text = str(build([aval(5, 3)], Tiled.build))
    assert labels(text, Tiled) == []
    assert labels(text.replace("tiles = 2", "tiles = 3"), Tiled) == ["tiles"]
    assert labels(text.replace("32xui8", "30xui8"), Tiled) == ["work"]
    assert labels(text.replace("tile = 2", "tile = 0"), Tiled) == ["room", "tiles"]
    assert labels(text.replace("tile = 2 : i32", "tile = 2"), Tiled) == ["tile"]
    [call] = Tiled.find(sx.parse(text.replace("5x3x", "5x?x")))
    assert (call.diagnose(), call.room) == ([], None)
    assert {status for rule, status, _ in rule_statuses(call) if rule.label == "tiles"} == {
        "undecided"
    }


@pytest.mark.parametrize(
    ("value", "shape", "cause"),
    [
        (lambda self: self.n, None, "Mine.k is computed from the size n, which is dynamic"),
        (lambda self: self.k, 2, r"computed from itself \(k -> k\)"),
        (lambda self: self.x, 2, "only sizes, elements and attributes, not x"),
        (lambda self: self.n - 3, 2, "k must be at least 0"),
        (lambda self: self.n / 2, 2, "k must be an integer"),
    ],
)
def test_a_computation_that_fails_is_named(value, shape, cause):
    with pytest.raises(ValueError, match=cause):
        build([aval(shape)], declare(n=sx.Size(), k=sx.Size(value=value)).build)


def test_a_size_that_is_only_in_an_expression_survives_saving():
    kernel = declare(y=sx.Result(type="f32[k // 2 + 1]"), k=sx.Size())
    module = build([aval(2)], functools.partial(kernel.build, k=7))
    [call] = kernel.find(sx.parse(sx.serialize(module)))
    assert (call.k, str(call.y.type), call.backend_config) == (7, "tensor<4xf32>", {})
    assert labels(str(module).replace("k = 7", "k = 9"), kernel) == ["y"]


def test_the_caller_passes_a_dynamic_size():
    kernel = declare(y=sx.Result(type="f32[k]"), k=sx.Size())
    module = build([aval(None)], lambda x: kernel.build(x, k=sx.Tensor(x).shape[0] + 1))
    assert [kernel.find(m)[0].k for m in (module, sx.specialize(module, "f32[4]"))] == [None, 5]


def test_the_token_of_an_ordered_kernel():
    kernel = declare(effectful="ordered", y=sx.Result(type="f32[n]"), decompose=lambda self: self.x)
    module = build([aval(None), sx.TokenShape()], lambda x, token: kernel.build(x, token=token))
    assert [str(t) for t in kernel.find(module)[0].result_types] == [
        "tensor<?xf32>",
        "!stablehlo.token",
    ]
    assert "return %arg0, %arg1" in str(sx.decompose(module, kernels=[kernel]))
    with pytest.raises(ValueError, match=r"\(arity\): expects token="):
        build([aval(2)], kernel.build)
    assert labels(str(build([aval(2)], declare(effectful=True).build)), kernel) == ["arity"]


class Side(enum.IntEnum):
    LEFT = 1


@dataclasses.dataclass
class Options:
    side: Side
    gain: "np.float32"


@pytest.mark.parametrize(
    ("attr", "value", "wrong"),
    [
        (lambda: sx.Attr(Side), Side.LEFT, 2),
        (lambda: sx.Attr(bytes), b"\xff\0", "text"),
        (lambda: sx.Attr(Options), Options(Side.LEFT, f32(2)), Options(Side.LEFT, "2")),
        (lambda: sx.Attr(np.int8, array=True), np.int8([[1], [2]]), 1),
    ],
)
def test_an_attribute_reads_back_as_its_own_kind(m, attr, value, wrong):
    kernel = declare(a=attr())
    found = kernel.build(constant([1], f32), a=value).a
    assert (type(found), repr(found)) == (type(value), repr(value))
    with pytest.raises((TypeError, ValueError), match=r"^a\b"):
        kernel.build(constant([1], f32), a=wrong)


@pytest.mark.parametrize("dtype", [np.float16, np.complex64, np.uint64, np.bool_])
def test_an_attribute_has_the_dtype_of_an_element(m, dtype):
    element = sx.Element()
    kernel = declare(T=element, x=sx.Operand(type="T[n]"), a=sx.Attr(element, default=1))
    found = kernel.build(constant([1], dtype)).a
    assert (found, np.asarray(found).dtype) == (1, dtype)


def test_a_layout_that_is_not_declared_gets_a_warning():
    matrix = {"x": sx.Operand(type="f32[m, n]", layout=sx.column_major)}
    module = build([aval(2, 3)], declare(**matrix).build)
    [found] = sx.diagnose(module, kernels=[declare(x=sx.Operand(type="f32[m, n]"))])
    assert (found.severity, found.label) == ("warning", "x")


def test_constraints_leave_the_adaptor_as_it_was(m):
    cached = functools.cached_property(lambda self: self.a)
    positive = sx.constraint("C1", "a > 0")(lambda self: self.cached > 0)
    call = declare(a=sx.Attr(np.int64), cached=cached, positive=positive).build(
        constant([1], f32), a=1
    )
    call.operation.attributes["mhlo.backend_config"] = sx.ir.Attribute.parse("{a = 0}")
    assert [d.label for d in call.diagnose()] == ["C1"]
    assert "cached" not in vars(call)


@pytest.mark.parametrize(
    ("members", "cause"),
    [
        (lambda: {"k": sx.Size()}, "Mine.k: is in no pattern"),
        (lambda: {"n": sx.Size(value=len, independent=True)}, "cannot be independent"),
        (lambda: {"w": sx.Scratch(type="u8[k]")}, "nothing binds the size k"),
        (lambda: {"w": sx.Scratch()}, "type must be a pattern"),
        (lambda: {"a": sx.Attr(f32, value=3)}, "value must be a function"),
        (lambda: {"a": sx.Attr(f32, value=len, default=1)}, "not both"),
        (lambda: {"a": sx.Attr(sx.Element())}, "its Element must be the type of"),
        (lambda: {"a": sx.Attr(enum.IntEnum("Wide", {"A": 2**31}))}, "does not fit int32"),
        (lambda: {"y": sx.Result(combine="mean")}, "combine must be"),
        (lambda: {"effectful": "sorted"}, "effectful must be"),
        (lambda: {"effectful": "ordered", "token": sx.Operand()}, "token is implied"),
        (lambda: {"target": sx.ByPlatform()}, "at least one platform"),
        (lambda: {"target": sx.ByPlatform(cpu={f32: "a"})}, "needs an Element"),
    ],
)
def test_a_mistake_fails_at_the_class_statement(members, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        declare(**members())


def test_a_computation_that_reads_an_undeclared_size_says_what_to_add():
    with pytest.raises(ValueError, match=r"declare `n = Size\(\)`"):
        build([aval(3)], declare(k=sx.Size(value=lambda self: self.n)).build)


@pytest.mark.parametrize("size", ["-" * 490 + "n", "n+" * 240 + "n", "(" * 240 + "n" + ")" * 240])
def test_a_pattern_that_is_nested_too_deeply(size):
    with pytest.raises(ValueError, match="cannot read the pattern"):
        sx.Operand(type=f"f32[{size}]")
