"""A user's Consumer, in decompose, specialize, summary and the command."""

import re
import warnings

import jax
import numpy as np
import pytest
from exporting import exported
from jax import lax
from support import build, op_names

import stablehlo_ext as sx
from stablehlo_ext import _bindings
from stablehlo_ext.core.operations import find_ops

X = np.float32([0.5, -1.5, 2, 0.25])
VECTOR = "tensor<4xf32>"
needs_symbolic_composites = pytest.mark.skipif(
    _bindings.jaxlib_is_before("0.12"), reason="this JAX cannot export a composite of dynamic size"
)


def chain(*ops, more=""):
    """A module that applies each op, written with `%x` for its operand, to the last result."""
    lines = [
        f'%v{i + 1} = {op.replace("%x", f"%v{i}")} : ({VECTOR}) -> {VECTOR} loc("m.py":{i + 1}:1)'
        for i, op in enumerate(ops)
    ]
    body = "\n".join([*lines, f"return %v{len(ops)} : {VECTOR}"])
    return sx.parse(f"func.func @main(%v0: {VECTOR}) -> {VECTOR} {{ {body} }} {more}")


SINE, TANH, CALL = "stablehlo.sine %x", "stablehlo.tanh %x", "stablehlo.custom_call @f(%x)"
GELU = 'stablehlo.composite "my.gelu" %x {decomposition = @impl}'
IMPL = f"""func.func private @impl(%x: {VECTOR}) -> {VECTOR} {{
  %y = chlo.erf %x : {VECTOR} -> {VECTOR}
  return %y : {VECTOR} }}"""


def operand(op):
    return sx.Tensor(op.operands[0])


def composites(module):
    ops = find_ops(module.operation, {"stablehlo.composite"})
    return sorted(op.attributes["name"].value for op in ops)


@pytest.mark.parametrize(
    ("options", "legal"),
    [
        ({}, [SINE, TANH, GELU]),
        ({"supported": ["stablehlo.sine", "@f"]}, [SINE, CALL]),
        ({"supported": {"stablehlo.custom_call", "stablehlo.composite"}}, [CALL, GELU]),
        ({"supported": ["my.gelu"], "unsupported": ["stablehlo.composite"]}, [GELU]),
        ({"supported": ["stablehlo.composite"], "unsupported": ["my.gelu"]}, []),
        ({"supported": ["stablehlo.sine"], "unsupported": ["stablehlo.sine"]}, []),
        ({"supported": {"stablehlo.sine": False, "@f": lambda op: True}}, [CALL]),
        ({"unsupported": {"stablehlo.sine": lambda op: False, "my.gelu": True}}, [SINE, TANH]),
    ],
)
def test_what_is_legal(options, legal):
    texts = [SINE, TANH, CALL, GELU]
    module, consumer = chain(*texts, more=IMPL), sx.Consumer("npu", **options)
    *ops, last = module.body.operations[0].body.blocks[0].operations
    assert [text for text, op in zip(texts, ops, strict=True) if consumer.supports(op)] == legal
    assert consumer.supports(last)


def test_but_leaves_the_original_and_its_new_entries_win():
    module, first = chain(SINE, CALL), sx.Consumer("a", unsupported=["stablehlo.sine"])
    sine, call, _ = module.body.operations[0].body.blocks[0].operations
    second = first.but(name="b", supported=["stablehlo.sine", "@f"])
    assert [c.supports(op) for c in (first, second) for op in (sine, call)] == [0, 0, 1, 1]
    assert not second.but(unsupported=["@f"]).supports(call)
    assert (first.name, second.name) == ("a", "b")


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"supported": "stablehlo.add"}, TypeError, "supported must be a list"),
        ({"supported": ["chlo.topk"]}, ValueError, "did you mean chlo.top_k"),
        ({"unsupported": ["fft"]}, ValueError, "stablehlo.fft for an op"),
        ({"unsupported": ["stablehlo.dynamic_top_k"]}, ValueError, "@stablehlo.dynamic_top_k"),
        ({"unsupported": {"@f": "yes"}}, TypeError, "must be a bool"),
        ({"rewrites": {"@f": 3}}, TypeError, "a function of the op"),
        ({"rewrites": ["@f"]}, TypeError, "a mapping"),
    ],
)
def test_a_bad_description(options, error, words):
    with pytest.raises(error, match=words):
        sx.Consumer("npu", **options)


def test_an_unknown_consumer():
    with pytest.raises(ValueError, match="one of 'stablehlo', 'interpreter', 'iree'"):
        sx.decompose(chain(), consumer="ireee")


@pytest.mark.parametrize(
    ("rewrite", "words"),
    [
        (lambda op: 1 / 0, "raised ZeroDivisionError"),
        (lambda op: [], r"must return \(tensor<4xf32>\), got \(\)"),
        (lambda op: operand(op)[:2], r"got \(tensor<2xf32>\)"),
        (lambda op: operand(op) > 0, r"got \(tensor<4xi1>\)"),
        (lambda op: X, "values or Tensors"),
        (lambda op: sx.Tensor(op.result) + 1, "uses a result of the op"),
        (
            lambda op: sx.stablehlo.reshape(sx.ir.Type.parse(VECTOR), operand(op)[:3].value),
            "elements",
        ),
    ],
)
def test_a_faulty_rewrite_is_reported_at_its_op(rewrite, words):
    with pytest.raises(ValueError, match=f"m.py:1:1: error: .*{words}"):
        sx.decompose(chain(SINE), consumer=sx.Consumer("npu", rewrites={"stablehlo.sine": rewrite}))


def test_each_op_is_rewritten_once_even_if_a_decomposition_made_it():
    class F(sx.Kernel):
        target = "f"
        x, y = sx.Operand(type="f32[n]"), sx.Result(type="f32[n]")

        def decompose(self):
            return sx.Tensor(self.x).sin()

    for base in ("stablehlo", "interpreter"):
        twice = sx.CONSUMERS[base].but(
            rewrites={"stablehlo.sine": lambda op: 2 * operand(op).sin()}
        )
        done = sx.decompose(chain(SINE, CALL), consumer=twice, kernels=[F])
        np.testing.assert_allclose(sx.evaluate(done, X)[0], 2 * np.sin(2 * np.sin(X)), 1e-5)


def test_a_cycle_names_its_ops():
    rewrites = {
        "stablehlo.sine": lambda op: operand(op).tanh(),
        "stablehlo.tanh": lambda op: operand(op).sin(),
    }
    with pytest.raises(ValueError, match="stablehlo.sine .*without end.*stablehlo.tanh"):
        sx.decompose(chain(SINE), consumer=sx.Consumer("npu", rewrites=rewrites))


def test_all_that_is_left_is_listed_and_keep_exempts():
    module, npu = chain(CALL, TANH, CALL), sx.Consumer("npu", unsupported=["stablehlo.tanh"])
    with pytest.raises(ValueError, match="does not support") as error:
        sx.decompose(module, consumer=npu)
    assert str(error.value).splitlines() == [
        "m.py:1:1: error: npu does not support @f (2 ops): no rewrite removes it",
        "m.py:2:1: error: npu does not support stablehlo.tanh (1 op): no rewrite removes it",
    ]
    assert not sx.diff(module, sx.decompose(module, consumer=npu, keep=["f", "stablehlo.tanh"]))


def test_keep_warns_only_of_names_that_do_not_exist():
    with pytest.warns(UserWarning, match="did you mean stablehlo.fft"):
        sx.decompose(chain(), keep=["stablehlo.fftt"])
    with warnings.catch_warnings(action="error"):
        sx.decompose(chain(), keep=["stablehlo.fft", "@stablehlo.dynamic_top_k", "anything"])


def test_the_decomposition_of_a_composite():
    module = chain(GELU, more=IMPL)
    assert not sx.diff(module, sx.decompose(module, consumer=sx.Consumer("npu")))
    for consumer, stays in (
        (sx.Consumer("npu", unsupported=["my.gelu"]), []),
        ("stablehlo", ["my.gelu"]),
    ):
        done = sx.decompose(module, consumer=consumer)
        assert (composites(done), "chlo.erf" in op_names(done)) == (stays, False)
    called_too = chain(GELU, "func.call @impl(%x)", more=IMPL)
    assert "chlo.erf" not in op_names(sx.decompose(called_too, consumer=sx.Consumer("npu")))


def test_only_iree_keeps_our_attributes():
    module = sx.decompose(exported(lambda x, i: x.at[i].add(1), [X, np.int32([1, 9])]))
    assert "stablehlo_ext." in str(sx.decompose(module, consumer="iree"))
    assert "stablehlo_ext." not in str(sx.decompose(module, consumer="stablehlo"))


@pytest.mark.parametrize("shapes", [None, pytest.param("n + 2", marks=needs_symbolic_composites)])
def test_specialize_leaves_what_the_consumer_supports(shapes):
    def fn(x):
        return lax.top_k(lax.composite(lambda x: x * x, name="my.square")(lax.erf(x)), 2)

    module = exported(fn, [X], shapes)
    npu = sx.Consumer("npu", supported=["chlo.top_k", "my.square"])
    static = sx.specialize(module, [X], consumer=npu)
    assert composites(static) == ["chlo.top_k", "my.square"]
    assert not re.search(r"\?|stablehlo_ext|no_inline", str(static))
    for got, wanted in zip(sx.evaluate(static, X), jax.jit(fn)(X), strict=True):
        np.testing.assert_allclose(got, wanted, 1e-5)


def test_the_summary_names_decompose_where_that_helps():
    rewrites = {"stablehlo.sine": lambda op: operand(op).cos(), "@f": lambda op: operand(op)[:1]}
    lacks = ["stablehlo.sine", "stablehlo.cosine", "stablehlo.tanh"]
    npu = sx.Consumer("npu", unsupported=lacks, rewrites=rewrites)
    found = sx.summary(chain(SINE, TANH, CALL), consumer=npu)
    assert [(o.what.partition(":")[0], "decompose" in o.fix) for o in found.obstacles] == [
        ("stablehlo.sine", True),
        ("stablehlo.cosine, which a rewrite creates", False),
        ("stablehlo.tanh", False),
        ("@f", False),
    ]
    assert found.verdict == "npu lacks something that no rewrite removes"


def test_the_command_takes_a_loaded_consumer(run, tmp_path):
    (tmp_path / "npu.py").write_text(
        'import stablehlo_ext as sx\nx = sx.Consumer("npu", unsupported=["stablehlo.tanh"])'
    )
    text, flags = str(chain(TANH)), ["--load=npu.py", "--consumer=npu"]
    status, _, errors = run(text, *flags, "--decompose")
    assert (status, "npu does not support stablehlo.tanh" in errors) == (1, True)
    assert "for npu: stablehlo.tanh" in run(text, *flags, "--summary")[1]
    assert "one of stablehlo, interpreter, iree" in run(text, "--consumer=npu", "--decompose")[2]
    assert run(text, *flags)[0] == 2


@pytest.mark.parametrize(
    "target", ["mhlo.erf", "mhlo.topk", "Sharding", "TopK", "lapack_spotrf_ffi"]
)
@pytest.mark.parametrize("size", [4, None])
def test_a_declaration_wins_in_every_transform(target, size):
    fields = {"x": sx.Operand(type="f32[n]"), "y": sx.Result(type="f32[n]")}
    plain = type("Plain", (sx.Kernel,), {"target": target, **fields})
    mine = type("Mine", (plain,), {"decompose": lambda self: sx.Tensor(self.x) + 40})
    module = build([sx.ShapedArray([size], np.float32)], lambda x: mine.build(x).y)
    for step in (sx.decompose, lambda m, **k: sx.specialize(m, [X], **k)):
        [got] = sx.evaluate(step(module, kernels=[mine]), X, kernels=[mine])
        np.testing.assert_array_equal(got, X + 40)
        assert f"@{target}(" in str(step(module, kernels=[plain]))


@pytest.mark.parametrize("size", [4, None])
def test_a_subclass_of_a_pseudo_op_wins(size):
    class Mine(sx.DynamicTopKOpAdaptor):
        def decompose(self):
            values, indices = super().decompose()
            return sx.Tensor(values) + 40, indices

    module = build([sx.ShapedArray([size], np.float32)], lambda x: sx.dynamic_top_k(x, 2).values)
    assert sx.evaluate(module, X, kernels=[Mine])[0].tolist() == [42, 40.5]


def test_an_operand_that_is_declared_as_a_size_becomes_a_constant():
    class Head(sx.Kernel):
        target = "head"
        x, count = sx.Operand(type="f32[n]"), sx.Operand(type="s32[]", is_size=True)
        y = sx.Result(type="f32[k]")

        def decompose(self):
            return sx.Tensor(self.x)[: sx.Tensor(self.count)]

    module = sx.parse(f"""func.func @main(%x: {VECTOR}, %k: tensor<i32>) -> tensor<?xf32> {{
      %y = stablehlo.custom_call @head(%x, %k) : ({VECTOR}, tensor<i32>) -> tensor<?xf32>
      return %y : tensor<?xf32> }}""")
    run = sx.compile(module, kernels=[Head])
    assert [run(X, k)[0].tolist() for k in (1, 3)] == [X[:1].tolist(), X[:3].tolist()]


def test_a_name_of_its_own_overrides_the_name_for_all_composites():
    module = chain(GELU, more=IMPL)
    op = module.body.operations[0].body.blocks[0].operations[0]
    entries = {"stablehlo.composite": True, "my.gelu": False}
    assert not sx.Consumer("npu", supported=entries).supports(op)
    assert sx.Consumer("npu", unsupported=entries).supports(op)


def test_a_rewrite_may_outline_its_op():
    def outline(op):
        sine = sx.function("sine", [op.operands[0].type], public=False)(sx.stablehlo.sine)
        return sx.func.CallOp(sine, list(op.operands))

    done = sx.decompose(
        chain(SINE), consumer=sx.Consumer("npu", rewrites={"stablehlo.sine": outline})
    )
    assert str(done).count("func.func") == 2
    np.testing.assert_allclose(sx.evaluate(done, X)[0], np.sin(X), 1e-5)


def test_a_rewrite_cannot_make_a_function_call_itself():
    def call(op):
        return sx.func.CallOp([op.result.type], "impl", list(op.operands))

    with pytest.raises(ValueError, match="calls @impl from inside it"):
        sx.decompose(chain(more=IMPL), consumer=sx.Consumer("npu", rewrites={"chlo.erf": call}))


def test_an_op_in_a_region_that_is_copied_is_rewritten_once():
    def fn(x):
        return lax.reduce_window(x, np.float32(0), lambda a, b: a + lax.sin(b), [1], [1], "VALID")

    rewrites = {"stablehlo.sine": lambda op: 2 * operand(op).sin()}
    npu = sx.Consumer("npu", unsupported=["stablehlo.reduce_window"], rewrites=rewrites)
    done = sx.decompose(exported(fn, [X]), consumer=npu)
    np.testing.assert_allclose(sx.evaluate(done, X)[0], 2 * np.sin(X), 1e-5)


@pytest.mark.parametrize(
    ("rewrite", "words"),
    [
        (lambda op: op.regions[0].blocks[0].arguments[0], "a value from a region of its op"),
        (lambda op: sx.stablehlo.sine(op.regions[0].blocks[0].arguments[0]), "from a region"),
    ],
)
def test_a_rewrite_cannot_use_the_inside_of_its_op(rewrite, words):
    npu = sx.Consumer("npu", rewrites={"stablehlo.reduce": rewrite})
    with pytest.raises(ValueError, match=words):
        sx.decompose(exported(lambda x: x.sum(), [X]), consumer=npu)


def test_dead_code_is_not_reported_as_unsupported():
    module = sx.parse(f"""func.func @main(%x: {VECTOR}) -> {VECTOR} {{
      %unused = stablehlo.tanh %x : {VECTOR}
      return %x : {VECTOR} }}
    func.func private @dead() {{ stablehlo.custom_call @f() : () -> ()  return }}""")
    npu = sx.Consumer("npu", unsupported=["stablehlo.tanh"])
    assert "stablehlo.tanh" not in op_names(sx.decompose(module, consumer=npu))
    assert all(obstacle.is_automatic for obstacle in sx.summary(module, consumer=npu).obstacles)


def test_keep_takes_the_name_for_all_calls():
    done = sx.decompose(chain(CALL), consumer="stablehlo", keep=["stablehlo.custom_call"])
    assert "@f" in str(done)


@needs_symbolic_composites
def test_specialize_keeps_nested_composites_and_their_integer_operands():
    inner = lax.composite(lambda n, x: x * n, name="my.scale")
    fn = lax.composite(lambda x: inner(np.int32(3), x) + 1, name="my.outer")
    npu = sx.Consumer("npu", supported=["my.outer"], rewrites={"my.scale": lambda op: None})
    static = sx.specialize(exported(fn, [X], "n"), [X], consumer=npu)
    assert composites(static) == ["my.outer", "my.scale"]
    ops = find_ops(static.operation, {"stablehlo.composite"})
    assert sorted(len(op.operands) for op in ops) == [1, 2]
    np.testing.assert_allclose(sx.evaluate(static, X)[0], X * 3 + 1)


def test_the_summary_of_one_platform():
    def fn(x):
        return lax.platform_dependent(x, cpu=lax.sin, cuda=lax.tanh)

    export = jax.export.export(jax.jit(fn), platforms=["cpu", "cuda"])(X)
    npu = sx.Consumer("npu", unsupported=["stablehlo.tanh"])
    found = [sx.summary(export, consumer=npu, platform_index=i).obstacles for i in (0, 1)]
    assert [[obstacle.what for obstacle in side] for side in found] == [[], ["stablehlo.tanh"]]


@pytest.mark.parametrize("index", ["i32", "i64", "ui32"])
def test_top_k_with_any_type_of_index(index):
    results = f"tensor<2xf32>, tensor<2x{index}>"
    module = sx.parse(f"""func.func @main(%x: {VECTOR}) -> ({results}) {{
      %y:2 = stablehlo.custom_call @TopK(%x) : ({VECTOR}) -> ({results})
      return %y#0, %y#1 : {results} }}""")
    assert sx.evaluate(sx.decompose(module), X)[1].tolist() == [2, 0]
