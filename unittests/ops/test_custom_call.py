import numpy as np
import pytest
from support import T, constant

import stablehlo_ext as sx
from stablehlo_ext import _bindings, ir

A, B = "tensor<2x3xf32>", "tensor<3x4xi64>"
PAIR = f"tuple<{A}, tuple<{B}>>"
ARGUMENTS = (
    "result_types operands backend_config has_side_effect result_shapes called_computations "
    "api_version operand_output_aliases operand_layouts result_layouts result_tilings "
    "extra_attributes"
).split()


@pytest.fixture
def values(m):
    """Arguments of types A, A, B and PAIR, with the insertion point in their function."""
    main = sx.function("main", map(T, [A, A, B, PAIR]))(lambda *_: None)
    with ir.InsertionPoint.at_block_terminator(main.entry_block):
        yield list(main.arguments)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"backend_config": None, "has_side_effect": True, "api_version": 3},
        {"backend_config": b"\xff\0", "called_computations": ["f", "g"]},
        {"operand_output_aliases": {2: 0, 0: 1}},
        {
            "operand_layouts": [(0, 1), range(2), [1, 0]],
            "result_layouts": np.array([[1, 0], [0, 1]]),
        },
    ],
    ids=str,
)
def test_a_drop_in_for_jaxs_builder(values, options):
    # JAX's builder is private. Importing it here keeps a change there from failing other tests.
    from jax._src.interpreters import mlir as jax_mlir

    def printed(builder):
        op = builder("k", result_types=[T(B), T(A)], operands=values[:3], **options)
        return str(op).partition(" = ")[2]

    assert printed(sx.custom_call) == printed(jax_mlir.custom_call)


@pytest.mark.parametrize(
    "options",
    [
        {"backend_config": b"\xff\0", "api_version": 3, "has_side_effect": True},
        {"backend_config": {"a": 1, "b": [True, "x", b"\xff"], "c": {"d": np.uint64(2**64 - 1)}}},
        {"backend_config": {"x": 0.1, "y": np.float32(0.1)}, "api_version": 4},
        {"backend_config": b"", "api_version": 4},
        {"called_computations": ["f", "g h"], "extra_attributes": {"note": "é", "n": np.int8(-3)}},
        {"operand_output_aliases": {2: 0, 0: 1}},
        {"operand_layouts": [(0, 1), (1, 0), (1, 0)], "result_layouts": [(1, 0), (0, 1)]},
    ],
    ids=ascii,
)
def test_the_adaptor_reads_every_argument_back(values, options):
    op = sx.custom_call(b"k\xff", result_types=[T(B), T(A)], operands=values[:3], **options)
    call = sx.CustomCallAdaptor(op)
    assert {name: getattr(call, name) for name in options} == options
    again = sx.custom_call(call.call_target_name, **{n: getattr(call, n) for n in ARGUMENTS})
    assert str(again).partition(" = ")[2] == str(op).partition(" = ")[2]
    assert (call.operation, call.results) == (op.operation, list(op.results))


def test_arrays_in_a_config_read_back_and_serialize(m, values):
    config = {"sizes": np.int32([1, 2]), "z": np.complex64([1j, 2])}
    op = sx.custom_call("k", result_types=[], operands=[], backend_config=config, api_version=4)
    found = sx.CustomCallAdaptor(op).backend_config
    assert {k: (v.dtype, v.tolist()) for k, v in found.items()} == {
        k: (v.dtype, v.tolist()) for k, v in config.items()
    }
    assert "dense<[1, 2]> : tensor<2xi32>" in str(sx.parse(sx.serialize(m)))


def test_shape_operands_are_told_apart(values):
    shape = constant(np.int32([2, 3]))
    op = sx.custom_call(
        "k",
        result_types=[T("tensor<?x3xf32>")],
        operands=[shape.owner, values[0]],
        result_shapes=[shape],
        result_layouts=[sx.Layout((0, 1))],
    )
    call = sx.CustomCallAdaptor(op)
    assert (call.operands, call.result_shapes) == ([shape, values[0]], [shape])
    assert call.operand_layouts == [(0,), (1, 0)]
    assert call.diagnose() == []


@pytest.mark.parametrize(
    ("results", "aliases"),
    [
        ([PAIR], {3: 0}),
        ([PAIR], {(3, 1, 0): (1, 0), 0: (0,)}),
        ([B, PAIR], {(3, 1, 0): 0, 1: (1, 0)}),
    ],
)
def test_alias_paths(m, values, results, aliases):
    op = sx.custom_call(
        "k", result_types=map(T, results), operands=values, operand_output_aliases=aliases
    )
    assert m.operation.verify()
    assert sx.CustomCallAdaptor(op).operand_output_aliases == aliases


def test_tilings_or_the_version_they_need(m, values):
    options = {
        "result_types": [T(A), T(B)],
        "operands": [],
        "result_tilings": [[(2, 2), (1,)], None],
    }
    if _bindings.version_tuple(sx.stablehlo.get_current_version()) < (1, 18):
        with pytest.raises(ValueError, match="result_tilings needs StableHLO 1.18"):
            sx.custom_call("k", **options)
    else:
        call = sx.CustomCallAdaptor(sx.custom_call("k", **options))
        assert call.result_tilings == [((2, 2), (1,)), ()]
        assert m.operation.verify()


def foreign(make):
    with sx.make_ir_context(), sx.module():
        return make()


def foreign_call():
    return foreign(lambda: sx.custom_call("k", result_types=[T(A)], operands=[]))


MISTAKES = [
    ("call_target_name", lambda v: "", "empty"),
    ("call_target_name", lambda v: 3, "str or bytes"),
    ("operands", lambda v: v[0], "sequence"),
    ("operands", lambda v: [np.zeros(2)], "a value"),
    ("operands", lambda v: [v[0].owner.owner], "0 results"),
    ("operands", lambda v: [foreign_call()], "another MLIR context"),
    (
        "operands",
        lambda v: [v[0].owner.add_argument(T("i32"), ir.Location.unknown())],
        "tensor, token or tuple",
    ),
    ("result_types", lambda v: T(A), "sequence"),
    ("result_types", lambda v: np.zeros((2, 3)), "sequence"),
    ("result_types", lambda v: [T("f32")], "tensor, token or tuple"),
    ("result_types", lambda v: [T("tensor<2xindex>")], "tensor, token or tuple"),
    ("result_types", lambda v: [foreign(lambda: T(A))], "another MLIR context"),
    ("backend_config", lambda v: 3, "str, bytes"),
    ("backend_config", lambda v: {"a": None}, "an attribute"),
    ("backend_config", lambda v: {1: 2}, "a key"),
    ("backend_config", lambda v: {"a": 2**64}, "64 bits"),
    ("backend_config", lambda v: {"a": [foreign(ir.UnitAttr.get)]}, "another MLIR context"),
    ("has_side_effect", lambda v: "no", "bool"),
    ("api_version", lambda v: 0, "1, 2, 3 or 4"),
    ("api_version", lambda v: 2**32 + 2, "1, 2, 3 or 4"),
    ("api_version", lambda v: True, "integer"),
    ("called_computations", lambda v: "ab", "sequence"),
    ("called_computations", lambda v: [""], "not empty"),
    ("result_shapes", lambda v: [], "one shape for each"),
    ("result_shapes", lambda v: [v[0]], "1-d tensor"),
    ("operand_output_aliases", lambda v: [(0, 0)], "mapping"),
    ("operand_output_aliases", lambda v: {3: 0}, "operand 3 is out of range"),
    ("operand_output_aliases", lambda v: {-1: 0}, "operand -1 is out of range"),
    ("operand_output_aliases", lambda v: {0: 1}, "result 1 is out of range"),
    ("operand_output_aliases", lambda v: {(0, 0): 0}, "out of range"),
    ("operand_output_aliases", lambda v: {0: 0, 1: 0}, "more than once"),
    ("operand_output_aliases", lambda v: {2: 0}, "same type"),
    ("operand_layouts", lambda v: [(0, 1)], "3 entries"),
    ("operand_layouts", lambda v: [(0, 0), None, None], "permutation"),
    ("operand_layouts", lambda v: [(0.0, 1.0), None, None], "integer"),
    ("result_layouts", lambda v: [(0,)], "rank 2"),
    ("result_layouts", lambda v: [sx.Layout((1, 0), [(2,)])], "only an order"),
    ("result_tilings", lambda v: [[(0,)]], "positive"),
    ("result_tilings", lambda v: [], "1 entries"),
    ("extra_attributes", lambda v: {"has_side_effect": "yes"}, "pass has_side_effect="),
    ("loc", lambda v: foreign(ir.Location.unknown), "another MLIR context"),
    ("ip", lambda v: v[0].owner, "InsertionPoint"),
]


@pytest.mark.parametrize(
    ("name", "wrong", "cause"), MISTAKES, ids=lambda x: "" if callable(x) else x
)
def test_a_mistake_names_its_argument_and_changes_nothing(m, values, name, wrong, cause):
    good = {"call_target_name": "k", "result_types": [T(A)], "operands": values[:3]}
    # A good call first, so that nothing passes only because it is cached.
    sx.custom_call(**good, operand_layouts=[(0, 1), None, None])
    bad = {**good, name: wrong(values)}
    before = str(m), [len(list(value.uses)) for value in values]
    with pytest.raises((TypeError, ValueError), match=cause) as raised:
        sx.custom_call(**bad)
    assert name in str(raised.value)
    assert (str(m), [len(list(value.uses)) for value in values]) == before


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"api_version": 2, "backend_config": {}}, "api_version must be 1 or 4"),
        ({"api_version": 4, "backend_config": "x"}, "backend_config must be a mapping"),
        ({"operand_output_aliases": {0: 0}, "operand_layouts": [(0, 1)]}, "same layout"),
        ({"backend_config": {}, "extra_attributes": {"mhlo.backend_config": {}}}, "already"),
    ],
)
def test_arguments_that_contradict_each_other(values, options, cause):
    with pytest.raises(ValueError, match=cause):
        sx.custom_call("k", result_types=[T(A)], operands=values[:1], **options)


def test_tuple_mistakes(values):
    with pytest.raises(ValueError, match="no layouts on a call with a tuple operand"):
        sx.custom_call("k", result_types=[], operands=values[3:], result_layouts=[])
    with pytest.raises(ValueError, match="more than once"):
        sx.custom_call(
            "k", result_types=[T(PAIR)], operands=values, operand_output_aliases={3: 0, 0: (0,)}
        )


def test_iterators_are_never_mistaken_for_each_other(values):
    for order in ([0, 1], [1, 0], [0, 1]):
        op = sx.custom_call("k", result_types=[T(A)], operands=[], result_layouts=[iter(order)])
        assert sx.CustomCallAdaptor(op).result_layouts == [tuple(order)]


def test_loc_and_ip_need_nothing_ambient():
    module = sx.parse("")
    location = ir.Location.file("a.py", 3, 4, module.context)
    op = sx.custom_call(
        "k",
        result_types=[np.zeros(2)],
        operands=[],
        loc=location,
        ip=ir.InsertionPoint(module.body),
    )
    assert (op.location, module.body.operations[0]) == (location, op)


def test_a_list_of_numbers_in_a_config_is_an_array(m):
    lists = {
        "ints": [1, 2],
        "mixed": (1, 0.5),
        "inner": {"a": [np.int8(1)]},
        "flags": [True],
        "words": ["a"],
    }
    op = sx.custom_call(
        "k", result_types=[], operands=[], backend_config=lists, extra_attributes={"x": [1]}
    )
    assert str(op.attributes["mhlo.backend_config"]) == (
        "{flags = [true], inner = {a = dense<1> : tensor<1xi8>}, ints = dense<[1, 2]> : tensor<2xi64>, "
        'mixed = dense<[1.000000e+00, 5.000000e-01]> : tensor<2xf64>, words = ["a"]}'
    )
    assert str(op.attributes["x"]) == "[1]"
