import numpy as np
import pytest
from support import T, build, constant, op_names

import stablehlo_ext as sx

f32 = np.float32


def aval(*shape, dtype=f32):
    return sx.ShapedArray(shape, dtype)


class Affine(sx.Kernel):
    target = {f32: ("affine_s", "affine_old"), np.complex64: "affine_c"}  # noqa: RUF012

    T = sx.Element(sx.FLOAT | sx.COMPLEX)
    a = sx.Operand(type="T[*batch, m, n]", layout=sx.column_major)
    bias = sx.Operand(type="T[n]", optional=True)
    y = sx.Result(type="T[*batch, m, n]", layout=sx.column_major, aliases="a")
    top = sx.Result(type="real(T)[*batch, min(rows, m), n // 2]")
    rows = sx.Attr(np.int32, default=1)
    scale = sx.Attr(f32, default=2)

    @sx.constraint("C1", "scale != 0")
    def _scales(self):
        return self.scale != 0

    def decompose(self):
        a, bias = self.tensors()
        y = a * self.scale if bias is None else a * self.scale + bias
        return y, abs(y)[..., : self.rows, : a.shape[-1] // 2]


def test_build_infers_and_reads_back():
    module = build([aval(5, 3, 4, dtype=np.complex64)], lambda a: Affine.build(a, rows=2))
    [call] = Affine.find(module)
    assert (call.call_target_name, str(call.top.type)) == ("affine_c", "tensor<5x2x2xf32>")
    assert (call.bias, call.rows, call.scale, call.T) == (None, 2, 2, np.complex64)
    assert (call.operand_layouts, call.operand_output_aliases) == ([(1, 2, 0)], {0: 0})
    assert call.backend_config == {"rows": np.int32(2), "scale": f32(2)}


@pytest.mark.parametrize("shape", [(2, 3, 4), (None, 3, None), (None, None, None)])
@pytest.mark.parametrize("engine", ["interpreter", "xla"])
def test_it_decomposes_before_or_after_it_is_specialized(shape, engine):
    a, bias = np.arange(24, dtype=f32).reshape(2, 3, 4) - 9, f32([1, 2, 3, 4])
    module = build([aval(*shape), bias], lambda a, bias: Affine.build(a, bias=bias, rows=2))
    plain = sx.decompose(module, kernels=[Affine])
    assert "stablehlo.custom_call" in op_names(module) - op_names(plain)
    for got in (
        sx.evaluate(plain, a, bias),
        sx.evaluate(module, a, bias, kernels=[Affine], engine=engine),
    ):
        assert [x.tolist() for x in got] == [
            (2 * a + bias).tolist(),
            abs(2 * a + bias)[:, :2, :2].tolist(),
        ]
    assert Affine.find(sx.decompose(module, kernels=[Affine], keep=["affine_s"]))
    [call] = Affine.find(sx.specialize(module, [a, bias]))
    assert (str(call.top.type), call.result_shapes) == ("tensor<2x2x2xf32>", None)


def written(
    inputs="3x4xf32", outputs="3x4xf32 1x2xf32", attributes="", target="affine_s", order="[0, 1]"
):
    inputs, outputs = ([f"tensor<{t}>" for t in side.split()] for side in (inputs, outputs))
    names = [f"%x{i}" for i in range(len(inputs))]
    if order:
        matrix, vector = f"dense<{order}> : tensor<2xindex>", ", dense<0> : tensor<1xindex>"
        attributes += f""", operand_layouts = [{matrix}{vector * (len(inputs) - 1)}],
            result_layouts = [{matrix}, dense<[1, 0]> : tensor<2xindex>]"""
    return sx.parse(f"""func.func @main({", ".join(map("{}: {}".format, names, inputs))}) -> {outputs[0]} {{
      %r:{len(outputs)} = stablehlo.custom_call @{target}({", ".join(names)}) {{{attributes.lstrip(",")}}}
          : ({", ".join(inputs)}) -> ({", ".join(outputs)})
      return %r#0 : {outputs[0]} }}""")


def config(entries):
    return {"attributes": f"mhlo.backend_config = {{{entries}}}"}


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ({}, []),
        ({"target": "affine_old", "attributes": 'mhlo.sharding = "", has_side_effect = true'}, []),
        ({"inputs": "?x?xf32 ?xf32", "outputs": "3x4xf32 ?x2xf32"}, []),
        (
            {"inputs": "3x4xf32 5xf32"},
            ["error: affine_s (bias): expects T[n] with T = f32, n = 4, got tensor<5xf32>"],
        ),
        (
            {"inputs": "?x?xf32", "outputs": "3x4xf32 1x3xf32"},
            [
                "(top): expects real(T)[*batch, min(rows, m), n // 2] with T = f32, batch = [], rows = 1, m = 3, n = 4"
            ],
        ),
        ({"target": "affine_c"}, ["(a): expects T[*batch, m, n] with T = complex<f32>", "(y)"]),
        ({"inputs": "3x4xf32 4xf32 4xf32"}, ["(arity): expects 1 to 2 operands (a, bias), got 3"]),
        (config("rows = 1 : i64"), ["(rows): expects rows to be of type int32, got 1 : i64"]),
        (config("scale = 0.0 : f32"), ["(C1): expects scale != 0, got scale: 0.0"]),
        (
            config("scael = 1.0 : f32"),
            ["(attribute): expects only (rows, scale) in the config, got scael"],
        ),
        ({"attributes": "scale = 1.0 : f32"}, ["no attribute named scale"]),
        ({"attributes": 'backend_config = "1"'}, ["opaque"]),
        (
            {"order": "[1, 0]"},
            ["error: affine_s (a): expects the layout [0, 1], got [1, 0]", "(y)"],
        ),
        ({"order": None}, ["warning: affine_s (a): expects the layout [0, 1], got none", "(y)"]),
    ],
)
def test_diagnostics(call, expected):
    found = sx.diagnose(written(**call), kernels=[Affine])
    assert len(found) == len(expected), found
    for diagnostic, text in zip(found, expected, strict=True):
        assert text in str(diagnostic)


def test_the_declaration_is_the_shape_rule_of_a_call_without_shape_operands():
    module = written("?x?xf32 ?xf32", "?x?xf32 ?x?xf32")
    assert sx.evaluate(module, [[1, 2]], [1, 1], kernels=[Affine])[0].tolist() == [[3, 5]]
    with pytest.raises(ValueError, match=r"\(bias\).*n = 2"):
        sx.evaluate(module, [[1, 2]], [1], kernels=[Affine])


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        (lambda a, v: Affine.build(v), r"\(a\): expects T\[\*batch, m, n\], got tensor<3xf32>"),
        (lambda a, v: Affine.build(a, v), r"\(bias\).*n = 4"),
        (lambda a, v: Affine.build(), "missing.*'a'"),
        (lambda a, v: Affine.build(a, row=1), "'row'"),
        (lambda a, v: Affine.build(a, rows=1.5), "rows: 1.5 does not fit"),
        (lambda a, v: Affine.build(a, rows=[1]), "rows must be one number"),
        (lambda a, v: Affine.build(a, rows=-1), r"\(top\)"),
        (lambda a, v: Affine.build(a, scale=0), "C1"),
        (lambda a, v: Affine.build(np.zeros((2, 2))), "a must be a value"),
        (lambda a, v: Affine.build(a, result_types=[None, aval(1, 3)]), r"\(top\)"),
    ],
)
def test_a_failed_build_leaves_no_op(mistake, cause):
    def body(a, v):
        with pytest.raises((TypeError, ValueError), match=cause):
            mistake(a, v)

    assert op_names(build([aval(None, 2, 4), aval(3)], body)) == {
        "builtin.module",
        "func.func",
        "func.return",
    }


def test_elements_outside_the_declaration(m):
    with pytest.raises(
        ValueError, match="T of floating-point or complex type, got tensor<1x1xi32>"
    ):
        Affine.build(constant([[1]], np.int32))
    with pytest.raises(ValueError, match="T to be one of f32, complex<f32>, got f64"):
        Affine.build(constant([[1.0]]))


def declare(**members):
    return type("Mine", (sx.Kernel,), {"target": "mine", "x": sx.Operand(type="f32[n]"), **members})


@pytest.mark.parametrize(
    ("members", "cause"),
    [
        (lambda: {"y": sx.Result(type="f32[q + 1]")}, "Mine.y: .*nothing binds the size q"),
        (lambda: {"y": sx.Result(type="T[n]")}, "T is neither an Element"),
        (lambda: {"y": sx.Result(type="f32[*n]")}, "both one size and"),
        (lambda: {"y": sx.Result(type="f32[*a, *b]")}, "only one"),
        (lambda: {"y": sx.Result(type="f32[n / 2]")}, "n / 2 is not"),
        (lambda: {"y": sx.Result(type="f32[exit()]")}, r"exit\(\) is not"),
        (lambda: {"y": sx.Result(type="tensor<2xf32>")}, "write ELEMENT"),
        (lambda: {"y": sx.Result("f32[n]")}, "write type="),
        (lambda: {"y": sx.Result(type="f32[k]"), "k": sx.Attr(f32)}, "k is not an integer"),
        (lambda: {"y": sx.Result(aliases="z")}, "aliases z"),
        (lambda: {"y": sx.Result(type="f64[n]", aliases="x")}, "the type of x"),
        (lambda: {"y": sx.Result(type="f32[n]", layout=(0, 1))}, "does not fit"),
        (lambda: {"x": sx.Operand(optional=True), "w": sx.Operand()}, "must come after w"),
        (lambda: {"k": sx.Attr(np.uint8, default=300)}, "default: 300"),
        (lambda: {"k": (sx.Attr(f32),)}, "stray comma"),
        (lambda: {"build": sx.Attr(f32)}, "uses this name"),
        (lambda: {"target": None}, "must set `target`"),
        (lambda: {"target": {f32: "a"}}, "needs an Element"),
    ],
)
def test_a_mistake_in_a_declaration_fails_at_the_class_statement(members, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        declare(**members())


def test_every_kind_of_attribute_and_a_size_that_only_the_caller_knows(m):
    kernel = declare(
        effectful=True,
        y=sx.Result(type="pred[count, *extra]"),
        extra=sx.Attr(np.int64, array=True),
        mode=sx.Attr(str, default="fast"),
        exact=sx.Attr(bool, default=False),
    )
    x = constant([1], f32)
    with pytest.raises(ValueError, match="result_types must be given"):
        kernel.build(x, extra=[2])
    with pytest.raises(ValueError, match="result_shapes must be given"):
        kernel.build(x, extra=[2], result_types=[T("tensor<?x2xi1>")])
    call = kernel.build(x, extra=[2], result_types=[T("tensor<7x2xi1>")])
    assert (call.extra.tolist(), call.mode, call.exact, call.has_side_effect) == (
        [2],
        "fast",
        False,
        True,
    )
    del (
        call.operation.attributes["has_side_effect"],
        call.operation.attributes["mhlo.backend_config"],
    )
    assert [d.label for d in call.diagnose()] == ["attribute", "extra"]


def test_groups_and_a_decomposition_that_calls_another_kernel():
    class Each(sx.Kernel):
        target = "each"
        xs = sx.Operands(type="f32[m, n]")
        ys = sx.Results(type="f32[m, n]")

        def decompose(self):
            return [Affine.build(x).y for x in self.xs]

    module = build([aval(None, 1)] * 2, lambda *xs: Each.build(xs))
    assert len(Affine.find(sx.decompose(module, kernels=[Each]))) == 2
    assert np.ravel(sx.evaluate(module, [[1]], [[2]], kernels=[Each, Affine])).tolist() == [2, 4]


@pytest.mark.parametrize(
    ("decompose", "cause"),
    [
        (lambda self: None, r"Mine.decompose must return 1 values \(y\), got 0"),
        (lambda self: sx.Tensor(self.x)[1:], "must return tensor<2xf32> for y, got tensor<1xf32>"),
        (lambda self: sx.Tensor(self.x) > 0, "for y, got tensor<2xi1>"),
        (lambda self: self.y, "returns a result of the call"),
        (lambda self: 1 / 0, "Mine.decompose raised ZeroDivisionError"),
        (lambda self: self.build(self.x), "into itself without end"),
    ],
)
def test_a_wrong_decomposition_is_named(decompose, cause):
    kernel = declare(y=sx.Result(type="f32[n]"), decompose=decompose)
    with pytest.raises(ValueError, match=cause):
        sx.decompose(build([aval(2)], kernel.build), kernels=[kernel])


def test_a_users_declaration_wins_over_a_built_in_one():
    class Kept(sx.DynamicTopKOpAdaptor):
        decompose = None

    module = build([aval(None)], lambda x: sx.dynamic_top_k(x, 1))
    assert [len(Kept.find(sx.decompose(module, kernels=given))) for given in ([], [Kept])] == [0, 1]


def test_a_rule_on_a_dynamic_size_waits_until_that_is_known():
    even = sx.constraint("C1", "x to have an even size")(lambda self: sx.shape(self.x)[0] % 2 == 0)
    kernel = declare(y=sx.Result(aliases="x"), even=even, decompose=lambda self: self.x)
    module = build([aval(None)], kernel.build)
    assert sx.evaluate(module, [1, 2], kernels=[kernel])[0].tolist() == [1, 2]
    with pytest.raises(ValueError, match="C1"):
        sx.evaluate(module, [1], kernels=[kernel])


def test_what_a_decomposition_leaves_behind(m):
    seen = []
    kernel = declare(body=sx.Callee(), decompose=lambda self: seen.extend(self.tensors()[0].shape))
    sx.function("other", [])(lambda: None)
    sx.function("main", [aval(None)])(lambda x: kernel.build(x, body="other"))
    assert "@other" in str(sx.decompose(m, kernels=[kernel]))
    assert str(seen) == "[<Tensor tensor<i32>>]"
