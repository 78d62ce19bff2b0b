import hypothesis
import hypothesis.strategies as st
import numpy as np
import pytest
from jaxlib import _jax, xla_client
from support import T

import stablehlo_ext as sx

pytestmark = pytest.mark.usefixtures("m")
HLO = getattr(xla_client, "hlo", _jax)  # It moved after jaxlib 0.8.

DTYPES = st.sampled_from("bool int4 uint8 int64 bfloat16 float8_e5m2 float32 complex64".split())
SIZES = st.integers(0, 5) | st.none() | st.builds(sx.Bounded, st.integers(1, 5))


@st.composite
def arrays(draw, sizes=SIZES, plain=False):
    dims = draw(st.lists(sizes, max_size=4))
    extras = ()
    if not plain:
        tiles = st.lists(st.lists(st.integers(1, 8), min_size=1, max_size=2), max_size=2)
        extras = draw(tiles), draw(st.sampled_from([0, 4])), draw(st.integers(0, 2))
    layout = sx.Layout(draw(st.permutations(range(len(dims)))), *extras)
    return sx.ArrayShape(draw(DTYPES), dims, layout)


def nested(leaves):
    leaves |= st.just(sx.TokenShape())
    return st.recursive(
        leaves, lambda inner: st.builds(sx.TupleShape, st.lists(inner, max_size=7)), max_leaves=9
    )


@hypothesis.given(nested(arrays()))
def test_we_print_what_xla_prints(shape):
    theirs = xla_client.Shape(str(shape))
    assert str(shape) == str(theirs)
    assert sx.parse_shape(str(shape)) == sx.parse_shape(theirs) == shape
    type = sx.shape_to_type(shape)
    assert sx.shape_to_type(sx.type_to_shape(type)) == type


@hypothesis.given(arrays(plain=True))
def test_our_types_are_those_of_xlas_own_conversion(shape):
    program = HLO.hlo_module_from_text(f"HloModule m\nENTRY e {{ ROOT p = {shape} parameter(0) }}")
    module = sx.parse(_jax.mlir.hlo_to_stablehlo(program.as_serialized_hlo_module_proto()))
    assert module.body.operations[0].type.inputs[0] == sx.shape_to_type(shape)


@hypothesis.given(arrays(st.integers(2, 5), plain=True))
def test_memref_strides_are_numpys(shape):
    order = shape.layout.minor_to_major[::-1]
    array = np.empty([shape.dims[d] for d in order], np.int8).transpose(
        np.argsort(order).astype(int)
    )
    memref = sx.shape_to_type(shape, memref=True)
    assert memref.get_strides_and_offset() == (list(array.strides), 0)
    assert sx.type_to_shape(memref) == shape


@pytest.mark.parametrize(
    ("pasted", "printed"),
    [
        (" f32[2, 3] ", "f32[2,3]{1,0}"),
        ("(f32[], /*index=5*/ s4[8]{0:E(4)S(1)})", "(f32[], s4[8]{0:E(4)S(1)})"),
        ("f32[2,3]{1,0:T(*,2)}", "f32[2,3]{1,0:T(*,2)}"),
        ("(" * 200 + ")" * 200, "(" * 200 + ")" * 200),
    ],
)
def test_pasted_shapes(pasted, printed):
    assert str(sx.parse_shape(pasted)) == printed


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("opaque[]", "not supported"),
        ("b(f32[2])", "buffer"),
        ("token[2]", "no sizes"),
        ("f32[2]{0:T(9L(0)}", "only the order"),
        ("f32[2]{0:T(-1)}", "negative"),
        ("token[]{0}", "no sizes"),
        ("(f32[], opaque[8])", "opaque"),
        ("f32[2]{0:L(0)}", "only the order"),
        ("f32[2]{0:S(300)}", "127"),
        ("f32[2]{0:L(4)}", "only the order"),
        ("f32[2,3]{0,0}", "permutation"),
        ("f32[2]{1,0}", "minor to major"),
        ("f32[2] x", "Extra"),
        ("f32[2]\0x", "cannot read"),
        ("", "cannot read"),
        ("f32[2]{0:T(0)}", "positive"),
        ("(" * 20000, "nest"),
        ("// )))\n" * 9000 + "(" * 20000, "nest"),
    ],
    ids=lambda value: value[:20],
)
def test_unreadable_shapes(text, cause):
    with pytest.raises(sx.ParseError, match=cause):
        sx.parse_shape(text)


PIECES = "f32[ token[ opaque[ pred[] b( ( ) [ ] ]{ { } : , 0 1 -1 ? <= * # T( E( S( L( SC( /* */ //".split()


@hypothesis.given(
    st.lists(st.sampled_from(PIECES), max_size=10), st.sampled_from(["", "f32[2]{0:"])
)
def test_any_text_is_a_shape_or_a_parse_error(pieces, start):
    try:
        shape = sx.parse_shape(start + "".join(pieces) + (start and ")}"))
    except sx.ParseError:
        return
    assert str(xla_client.Shape(str(shape))) == str(shape)


def test_no_layout_is_not_the_default_layout():
    bare = sx.ArrayShape(np.float32, (2, 3))
    assert str(bare) == "f32[2,3]"
    assert bare != sx.parse_shape("f32[2,3]")
    assert sx.type_to_shape(T("tensor<2x3xf32>")) == bare
    assert sx.Layout.from_major_to_minor([0, 2, 1]) == sx.Layout([1, 2, 0])


@pytest.mark.parametrize(
    ("text", "custom"),
    [
        ("f32[2,3]", False),
        ("f32[2,3]{0,1}", True),
        ("f32[2]{0:T(2)}", True),
        ("f32[2]{0:S(1)}", True),
        ("f32[]{:S(1)}", False),
        ("(token[], (f32[2,2]{0,1}))", True),
        ("()", False),
    ],
)
def test_has_custom_layout(text, custom):
    assert sx.has_custom_layout(sx.parse_shape(text)) is custom


def test_a_layout_argument_overrides_the_shapes_own():
    order, tiles = sx.layout_attributes(sx.parse_shape("f32[2,3]"), sx.Layout((0, 1), [(2, 2)]))
    assert (sx.to_numpy(order).tolist(), sx.to_numpy(tiles[0]).tolist()) == ([0, 1], [2, 2])


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        (lambda: sx.shape_to_type("f32[?]", memref=True), "dynamic"),
        (lambda: sx.shape_to_type("f32[2]{0:T(2)}", memref=True), "tiled"),
        (lambda: sx.type_to_shape(T("tensor<*xf32>")), "ranked"),
        (lambda: sx.type_to_shape(T('tensor<2xf32, "e">')), "encoding"),
        (lambda: sx.type_to_shape(T("memref<2xf32, strided<[3]>>")), "gaps"),
        (lambda: sx.ArrayShape(np.float32, (2,), (1, 0)), "layout must have rank 1"),
        (lambda: sx.layout_attributes("f32[2]", (1, 0)), "layout must have rank 1"),
        (lambda: sx.layout_attributes("(f32[2])", (0,)), "only to an array"),
    ],
)
def test_mistakes(mistake, cause):
    with pytest.raises(ValueError, match=cause):
        mistake()
