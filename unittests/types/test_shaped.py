import numpy as np
import pytest
from support import T

import stablehlo_ext as sx
from stablehlo_ext import ir

pytestmark = pytest.mark.usefixtures("m")
MAP = "affine_map<(d0, d1) -> (d0 * 2 + d1 * 3 + 5)>"


@pytest.mark.parametrize(
    ("before", "reshaped", "retyped", "both"),
    [
        (
            f"memref<10x20xi32, {MAP}, 7>",
            f"memref<3x4xi32, {MAP}, 7>",
            f"memref<10x20xf32, {MAP}, 7>",
            f"memref<3x4xf32, {MAP}, 7>",
        ),
        ("memref<12xi32>", "memref<3x4xi32>", "memref<12xf32>", "memref<3x4xf32>"),
        ("memref<*xi32, 7>", "memref<3x4xi32, 7>", "memref<*xf32, 7>", "memref<3x4xf32, 7>"),
        (
            'tensor<?xi32, "e">',
            'tensor<3x4xi32, "e">',
            'tensor<?xf32, "e">',
            'tensor<3x4xf32, "e">',
        ),
        ("tensor<*xi32>", "tensor<3x4xi32>", "tensor<*xf32>", "tensor<3x4xf32>"),
        ("vector<10x20xi32>", "vector<3x4xi32>", "vector<10x20xf32>", "vector<3x4xf32>"),
        ("vector<1x[2]xi32>", "vector<3x[4]xi32>", "vector<1x[2]xf32>", "vector<3x[4]xf32>"),
    ],
)
def test_clone(before, reshaped, retyped, both):
    assert sx.clone(T(before)) == T(before)
    assert sx.clone(T(before), shape=[3, 4]) == T(reshaped)
    assert sx.clone(T(before), element_type=T("f32")) == T(retyped)
    assert sx.clone(T(before), shape=(3, 4), element_type=np.float32) == T(both)


def test_scalable_flags_travel_with_their_dimension():
    start = sx.TypeBuilder.of(T("vector<[2]x4x[8]x9x1xf32>"))
    assert start.drop_dim(0).drop_dim(0).build() == T("vector<[8]x9x1xf32>")
    assert start.with_dim(0, 10).with_dim(-2, 12).build() == T("vector<[10]x4x[8]x12x1xf32>")
    assert start.insert_dim(0, 3).build() == T("vector<3x[2]x4x[8]x9x1xf32>")
    assert start.with_shape([2, 2, 2, 2, 2]).build() == T("vector<2x2x2x2x2xf32>")
    assert start.build() == T("vector<[2]x4x[8]x9x1xf32>")


def test_tensor_dimensions():
    start = sx.TypeBuilder.of(T("tensor<2x4x8x16x32xf32>"))
    assert start.drop_dim(0).drop_dim(1).drop_dim(0).build() == T("tensor<16x32xf32>")
    assert start.insert_dim(2, 7).insert_dim(3, 9).build() == T("tensor<2x4x7x9x8x16x32xf32>")
    assert start.insert_dim(-1, None).drop_dim(-1).build() == T("tensor<2x4x8x16x?xf32>")
    assert start.insert_dim(5, 1).build() == T("tensor<2x4x8x16x32x1xf32>")


def test_a_builder_shares_no_state():
    sizes = [1, 2, 3, 4]
    builder = sx.TypeBuilder.vector(sizes, np.float32)
    sizes[0] = 9
    assert builder.build() == T("vector<1x2x3x4xf32>")
    with pytest.raises(AttributeError):
        builder.shape = (1,)


def test_strided_layout():
    assert sx.strided_layout([2, 3], 5) == ir.Attribute.parse(MAP)
    symbolic = ir.Attribute.parse("affine_map<(d0, d1)[s0, s1] -> (d0 * s1 + s0 + d1)>")
    assert sx.strided_layout([None, 1], None) == symbolic
    space = ir.Attribute.parse("7")
    builder = sx.TypeBuilder.memref([10, 20], T("i32")).with_memory_space(space)
    assert builder.with_layout(sx.strided_layout([2, 3], 5)).build() == T(
        f"memref<10x20xi32, {MAP}, 7>"
    )


def of(text):
    return sx.TypeBuilder.of(T(text))


@pytest.mark.parametrize(
    ("mistake", "error", "cause"),
    [
        (lambda: of("f32"), TypeError, "tensor, vector or memref"),
        (lambda: of("tensor<2xf32>").drop_dim(1), IndexError, "index 1"),
        (lambda: of("tensor<2xf32>").with_dim(-2, 1), IndexError, "index -2"),
        (lambda: of("tensor<2xf32>").insert_dim(2, 1), IndexError, "index 2"),
        (lambda: of("tensor<2xf32>").with_dim(0, -1), ValueError, "size"),
        (lambda: of("tensor<*xf32>").drop_dim(0), ValueError, "unranked"),
        (lambda: of("tensor<2xf32>").with_layout(None), TypeError, "only a memref"),
        (
            lambda: of("tensor<2xf32>").with_element_type(T("tuple<>")).build(),
            ValueError,
            "element type",
        ),
        (lambda: of("vector<2xf32>").with_dim(0, None).build(), ValueError, "vector"),
        (lambda: of("memref<2xf32>").with_layout(ir.UnitAttr.get()), TypeError, "layout"),
        (lambda: of("memref<2xf32>").with_memory_space(7), TypeError, "memory_space"),
        (
            lambda: of("memref<2xf32, strided<[2]>>").insert_dim(0, 1).build(),
            ValueError,
            "layout.*rank 2",
        ),
        (lambda: sx.clone(T(f"memref<1x1xf32, {MAP}>"), shape=[1]), ValueError, "layout.*rank 1"),
        (
            lambda: of("tensor<2xf32>").with_element_type(T("f32", ir.Context())),
            ValueError,
            "another",
        ),
        (
            lambda: of("tensor<2xf32>").with_encoding(ir.UnitAttr.get(ir.Context())),
            ValueError,
            "another",
        ),
    ],
)
def test_mistakes(mistake, error, cause):
    with pytest.raises(error, match=cause):
        mistake()


def test_named_view():
    named = sx.NamedTensorType.get([10, 20], T("f32"), "bob")
    assert isinstance(named, ir.RankedTensorType)
    assert (named.name, named.shape) == ("bob", [10, 20])
    assert named == T('tensor<10x20xf32, "bob">')
    assert sx.NamedTensorType.match(T('tensor<2xf32, "app">')).name == "app"
    for other in ("tensor<2xf32>", "tensor<2xf32, unit>", "tensor<*xf32>", "f32"):
        assert sx.NamedTensorType.match(T(other)) is None
        with pytest.raises(ValueError, match="not a NamedTensorType"):
            sx.NamedTensorType(T(other))


def test_a_view_of_ones_own():
    class Marked(sx.TensorView):
        @classmethod
        def accepts(cls, encoding):
            return isinstance(encoding, ir.UnitAttr)

    assert isinstance(Marked.match(T("tensor<2xf32, unit>")), Marked)
    assert Marked.match(T('tensor<2xf32, "app">')) is None
