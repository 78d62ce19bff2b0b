"""Modules as other producers write them. The expected values are model-labelled."""

import re

import jax
import numpy as np
import pytest

import stablehlo_ext as sx

both_engines = pytest.mark.parametrize("engine", ["interpreter", "xla"])
U8 = "tensor<3x!quant.uniform<u8:f32, 0.5:3>>"
HLO = """HloModule m
ENTRY e {
  p = (f32[2], f32[2]) parameter(0)
  a = f32[2] get-tuple-element(p), index=0
  b = f32[2] get-tuple-element(p), index=1
  ROOT d = f32[2] subtract(a, b)
}"""


def main(arguments, result, body):
    return f"func.func @main({arguments}) -> {result} {{\n{body}\nreturn %r : {result}\n}}"


def with_resource(array, alignment):
    type = f"tensor<{array.size}xf32>"
    blob = np.uint32(alignment).tobytes() + array.tobytes()
    text = main("", type, f"%r = stablehlo.constant dense_resource<w> : {type}")
    return f'{text}\n{{-# dialect_resources: {{builtin: {{w: "0x{blob.hex()}"}}}} #-}}'


CASES = {
    "an unsigned index": (
        main("%i: tensor<ui8>", "tensor<1xi32>", """
        %x = stablehlo.iota dim = 0 : tensor<300xi32>
        %r = stablehlo.dynamic_slice %x, %i, sizes = [1] : (tensor<300xi32>, tensor<ui8>) -> tensor<1xi32>"""),
        [200], [200],
    ),
    "a long sum in bf16": (
        main("%x: tensor<?xbf16>", "tensor<bf16>", """
        %z = stablehlo.constant dense<0.0> : tensor<bf16>
        %r = stablehlo.reduce(%x init: %z) applies stablehlo.add across dimensions = [0] : (tensor<?xbf16>, tensor<bf16>) -> tensor<bf16>"""),
        [[1] * 512], 512,
    ),
    "a comparison of constants with no compare_type": (
        main("", "tensor<i1>", """
        %a = stablehlo.constant dense<-1> : tensor<i32>
        %b = stablehlo.constant dense<1> : tensor<i32>
        %r = stablehlo.compare LT, %a, %b : (tensor<i32>, tensor<i32>) -> tensor<i1>"""),
        [], True,
    ),
    "a sum of boolean constants": (
        main("", "tensor<i1>", """
        %t = stablehlo.constant dense<true> : tensor<i1>
        %r = stablehlo.add %t, %t : tensor<i1>"""),
        [], True,
    ),
    "arith and tensor": (
        main("%x: tensor<?xf32>", "tensor<?x2xf32>", """
        %zero = arith.constant 0 : index
        %two = arith.constant 2 : index
        %n = tensor.dim %x, %zero : tensor<?xf32>
        %rows = arith.divui %n, %two : index
        %s = tensor.from_elements %rows, %two : tensor<2xindex>
        %r = stablehlo.dynamic_reshape %x, %s : (tensor<?xf32>, tensor<2xindex>) -> tensor<?x2xf32>"""),
        [[1, 2, 3, 4]], [[1, 2], [3, 4]],
    ),
    "shape": (
        main("%x: tensor<?xf32>, %y: tensor<f32>", "tensor<?xf32>", """
        %s = shape.shape_of %x : tensor<?xf32> -> tensor<1xindex>
        %r = stablehlo.dynamic_broadcast_in_dim %y, %s, dims = [] : (tensor<f32>, tensor<1xindex>) -> tensor<?xf32>"""),
        [[0, 0, 0], 7], [7, 7, 7],
    ),
    "a size as an argument": (
        main("%n: tensor<1xi32>", "tensor<?xi32>", "%r = stablehlo.dynamic_iota %n, dim = 0 : (tensor<1xi32>) -> tensor<?xi32>"),
        [[3]], [0, 1, 2],
    ),
    "einsum": (
        main("%a: tensor<1x2xf32>, %b: tensor<3x2xf32>", "tensor<3x1xf32>", '%r = "stablehlo.einsum"(%a, %b) {einsum_config = "ij,kj->ki"} : (tensor<1x2xf32>, tensor<3x2xf32>) -> tensor<3x1xf32>'),
        [[[1, 2]], [[1, 0], [0, 1], [1, 1]]], [[1], [2], [3]],
    ),
    "einsum into a wider type": (
        main("%a: tensor<1x3xi8>, %b: tensor<1xi8>", "tensor<1xi32>", '%r = "stablehlo.einsum"(%a, %b) {einsum_config = "ij,i->i"} : (tensor<1x3xi8>, tensor<1xi8>) -> tensor<1xi32>'),
        [[[100] * 3], [1]], [300],
    ),
    "a slice that drops a dimension": (
        main("%x: tensor<2x3xf32>", "tensor<?xf32>", """
        %n = arith.constant 2 : index
        %r = tensor.extract_slice %x[1, 0] [1, %n] [1, 1] : tensor<2x3xf32> to tensor<?xf32>"""),
        [[[1, 2, 3], [4, 5, 6]]], [4, 5],
    ),
    "unsigned quantization": (
        main("%x: tensor<3xf32>", U8, f"%r = stablehlo.uniform_quantize %x : (tensor<3xf32>) -> {U8}"),
        [[-9, 100, 999]], [0, 203, 255],
    ),
    "unsigned quantized arguments and constants": (
        main(f"%x: {U8}", "tensor<3xf32>", f"""
        %c = "stablehlo.constant"() {{value = dense<[200, 3, 3]> : tensor<3xi8>}} : () -> {U8}
        %s = stablehlo.add %x, %c : {U8}
        %r = stablehlo.uniform_dequantize %s : ({U8}) -> tensor<3xf32>"""),
        [[200, 200, 0]], [126, 98.5, -1.5],
    ),
    "a vendor's attribute": (
        main("%x: tensor<?xf32>", "tensor<?xf32>", "%r = stablehlo.negate %x {acme.tile = #acme.tile<4>} : tensor<?xf32>"),
        [[1, 2]], [-1, -2],
    ),
    "a collective on one device": (
        main("%x: tensor<2xf32>", "tensor<2xf32>", '%r = "stablehlo.all_gather"(%x) {all_gather_dim = 0, replica_groups = dense<[[0]]> : tensor<1x1xi64>} : (tensor<2xf32>) -> tensor<2xf32>'),
        [[1, 2]], [1, 2],
    ),
    "MHLO": (main("%x: tensor<?xf32>", "tensor<?xf32>", "%r = mhlo.abs %x : tensor<?xf32>"), [[-1, 2]], [1, 2]),
    "HLO text with a tuple": (HLO, [[5, 5], [1, 2]], [4, 3]),
}  # fmt: skip


@both_engines
@pytest.mark.parametrize("name", CASES)
def test_runs(name, engine):
    text, arguments, expected = CASES[name]
    assert sx.evaluate(sx.parse(text), *arguments, engine=engine)[0].tolist() == expected


@both_engines
@pytest.mark.parametrize(("size", "alignment"), [(3, 4), (5000, 64)])
def test_a_resource_keeps_its_numbers_through_a_saved_file(tmp_path, engine, size, alignment):
    weights = np.arange(size, dtype=np.float32) + 0.5
    sx.save(sx.specialize(sx.parse(with_resource(weights, alignment)), []), tmp_path / "m.bc")
    assert np.array_equal(sx.evaluate(sx.load(tmp_path / "m.bc"), engine=engine)[0], weights)


@both_engines
def test_elided_weights_specialize_and_do_not_run(engine):
    body = "%r = stablehlo.constant dense_resource<__elided__> : tensor<9xf32>"
    static = sx.specialize(sx.parse(main("", "tensor<9xf32>", body)), [])
    with pytest.raises(ValueError, match="elided"):
        sx.evaluate(static, engine=engine)


def test_an_hlo_proto():
    proto = jax.jit(lambda x: x * 3).lower(1.0).compiler_ir("hlo").as_serialized_hlo_module_proto()
    assert sx.evaluate(sx.parse(proto), 2)[0] == 6


def test_a_dialect_that_jaxlib_lacks_is_named():
    with pytest.raises(sx.ParseError, match="ml_program"):
        sx.parse("ml_program.global private @w(dense<1> : tensor<i32>) : tensor<i32>")


def test_wide_unsigned_quantization_saturates():
    module = sx.parse(CASES["unsigned quantization"][0].replace("u8", "u16"))
    assert sx.evaluate(module, [-9, 20000, 1e9])[0].tolist() == [0, 40003, 65535]


def test_a_size_that_was_fixed_is_checked():
    static = sx.specialize(sx.parse(CASES["a size as an argument"][0]), [[3]])
    with pytest.raises(ValueError, match="argument 0 must be"):
        sx.evaluate(static, [4])


def test_an_element_count_over_32_bits_is_refused():
    shape = jax.ShapeDtypeStruct(jax.export.symbolic_shape("a, b"), np.float32)
    exported = jax.export.export(jax.jit(jax.numpy.mean))(shape)
    flat = jax.export.export(jax.jit(jax.numpy.ravel))(shape)
    assert "tensor<65536x2xf32>" in str(sx.specialize(exported, "float32[65536,2]"))
    with pytest.raises(ValueError, match="32"):
        sx.specialize(flat, "float32[65536,65537]")


@both_engines
def test_a_result_that_fits_no_memory_is_refused(engine):
    type = "tensor<1000000x1000000xf32>"
    with pytest.raises(ValueError, match=re.escape(type)):
        sx.evaluate(
            sx.parse(main("", type, f"%r = stablehlo.iota dim = 0 : {type}")), engine=engine
        )


def test_what_would_kill_xla_is_refused():
    callback = jax.jit(lambda x: jax.pure_callback(np.sin, x, x)).lower(np.float32(1))
    with pytest.raises(ValueError, match="callback"):
        sx.evaluate(sx.parse(callback.as_text()), 1, engine="xla")
    six = main(
        "%x: tensor<f6E2M3FN>", "tensor<f6E2M3FN>", "%r = stablehlo.abs %x : tensor<f6E2M3FN>"
    )
    with pytest.raises(ValueError, match="f6E2M3FN"):
        sx.evaluate(sx.parse(six), 1, engine="xla")


@both_engines
@pytest.mark.parametrize("layout", [("NCHW", "OIHW", "NCHW"), ("NCWH", "OIWH", "WCNH")])
def test_a_convolution_that_crops(engine, layout):
    def convolve(x, w, low):
        return jax.lax.conv_general_dilated(x, w, (1, 2), [(low, 1), (0, 0)], None, None, layout)

    x, w = (np.arange(np.prod(s), dtype="f").reshape(s) for s in ((2, 2, 4, 5), (4, 2, 2, 2)))
    [got] = sx.evaluate(jax.jit(lambda x, w: convolve(x, w, -1)).lower(x, w), x, w, engine=engine)
    assert np.array_equal(got, convolve(x[:, :, 1:], w, 0))


def test_reduce_precision_keeps_nan():
    lowered = jax.jit(lambda x: jax.lax.reduce_precision(x, 5, 0)).lower(np.float32(1))
    assert np.isnan(sx.evaluate(lowered, np.nan)[0])
