"""Saved files store attributes by name. across_versions.py opens them under another jaxlib."""

import jax
import numpy as np
import pytest

import stablehlo_ext as sx
from stablehlo_ext import ir
from stablehlo_ext.core.bytecode import read_header, to_bytecode

PRODUCT = """func.func @main(%x: tensor<2x2xf32>) -> tensor<2x2xf32> {
  %y = stablehlo.dot_general %x, %x, contracting_dims = [1] x [0]
    : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
  return %y : tensor<2x2xf32>
}"""
RESOURCE = """func.func @main() -> tensor<2xi32> {
  %y = stablehlo.constant dense_resource<w> : tensor<2xi32>
  return %y : tensor<2xi32>
}
{-# dialect_resources: {builtin: {w: "0x040000000100000002000000"}} #-}"""


def test_save_and_the_tool_store_attributes_by_name(run, tmp_path):
    sx.save(sx.parse(PRODUCT), "saved.bin")
    assert run(PRODUCT, "--emit-bytecode", "-o", "emitted.bin")[0] == 0
    for path in (tmp_path / "saved.bin", tmp_path / "emitted.bin"):
        assert read_header(path.read_bytes())[0] == 4
        assert b"dot_dimension_numbers" in path.read_bytes()
        assert str(sx.load(path)) == str(sx.parse(PRODUCT))


def test_an_artifact_stores_the_attributes_of_chlo_by_name():
    module = sx.parse(jax.jit(lambda x: jax.lax.top_k(x, 2)).lower(np.zeros(4, "f")))
    artifact = sx.serialize(module, target_version="1.0.0")
    assert read_header(artifact)[:2] == (4, b"StableHLO_v1.0.0")
    assert str(sx.parse(artifact)) == str(module)


@pytest.mark.parametrize(
    ("text", "is_by_name"),
    [
        ('"acme.op"() {b = 2} : () -> ()', True),
        ('"acme.op"() <{a = 1}> {b = 2} : () -> ()', False),
        ("llvm.func @f(%a: i8) { %0 = llvm.add %a, %a overflow<nsw> : i8  llvm.return }", False),
    ],
)
def test_no_property_is_lost(tmp_path, text, is_by_name):
    context, path = sx.make_ir_context(), tmp_path / "saved.bin"
    context.allow_unregistered_dialects = True
    sx.save(module := sx.parse(text, context=context), path)
    assert str(sx.load(path, context=context)) == str(module)
    assert (read_header(path.read_bytes())[0] == 4) == is_by_name


def test_unreadable_bytecode_names_its_writer_and_the_conversion(tmp_path):
    data = to_bytecode(sx.parse(PRODUCT).operation)
    data = data.replace(read_header(data)[1], b"MLIR7\x1b").replace(b"dot_general", b"dot_retired")
    (path := tmp_path / "old.bin").write_bytes(data)
    for read in (lambda: sx.load(path), lambda: sx.parse(data)):
        with pytest.raises(sx.ParseError, match=r"MLIR7\\x1b wrote it.*--emit-bytecode"):
            read()


def test_a_module_does_not_depend_on_its_file_once_loaded(tmp_path):
    # MLIR maps only a file of several pages.
    weights = np.arange(10_000, dtype="<i4")
    text = RESOURCE.replace("<2x", "<10000x").replace("0100000002000000", weights.tobytes().hex())
    sx.save(sx.parse(text), path := tmp_path / "saved.bin")
    module = sx.load(path)
    with open(path, "r+b") as file:
        file.write(bytes(path.stat().st_size))
    constant = module.body.operations[0].regions[0].blocks[0].operations[0]
    np.testing.assert_array_equal(sx.to_numpy(constant.attributes["value"]), weights)


def test_an_artifact_loads_into_a_context_without_vhlo(tmp_path):
    sx.save(sx.parse(PRODUCT), path := tmp_path / "artifact.bin", target_version="current")
    sx.stablehlo.register_dialect(context := ir.Context())
    assert str(sx.load(path, context=context)) == str(sx.parse(PRODUCT))


@pytest.mark.slow
def test_iree_reads_what_save_writes(tmp_path):
    import iree.compiler
    import iree.runtime

    sx.save(sx.parse(PRODUCT), path := tmp_path / "saved.bin")
    binary = iree.compiler.compile_file(
        str(path),
        input_type="stablehlo",
        target_backends=["llvm-cpu"],
        extra_args=["--iree-llvmcpu-target-cpu=host"],
    )
    x = np.float32([[1, 2], [3, 4]])
    product = iree.runtime.load_vm_flatbuffer(binary, driver="local-sync").main(x)
    np.testing.assert_array_equal(product.to_host(), x @ x)
