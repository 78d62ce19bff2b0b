"""JAX's calls that manage an accelerator's memory, and other tools' metadata."""

import jax
import numpy as np
import pytest
from exporting import assert_close, plain
from jax import lax

import stablehlo_ext as sx

X = np.arange(4, dtype="f")
PINNED = """func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %new = stablehlo.custom_call @CreateBuffer() : () -> memref<4xf32>
  %0 = stablehlo.custom_call @Pin(%x) : (tensor<4xf32>) -> memref<4xf32>
  %1 = stablehlo.custom_call @Unpin(%0) : (memref<4xf32>) -> tensor<4xf32>
  return %1 : tensor<4xf32>
}"""


def for_tpu(function):
    return sx.parse(jax.jit(function).trace(X).lower(lowering_platforms=("tpu",)))


def test_an_empty_array():
    module = for_tpu(lambda x: lax.empty((2, 4), x.dtype).at[0].set(x))
    for program in (module, plain(module)):
        assert_close(sx.evaluate(program, X), [np.stack([X, X * 0])])


def test_pinned_buffers():
    module = sx.parse(PINNED)
    for program in (module, plain(module)):
        assert_close(sx.evaluate(program, X), [X])
    assert "memref" in str(sx.decompose(module, keep=["Pin"]))


def test_a_buffer_that_a_kernel_writes_stays():
    kernel = "stablehlo.custom_call @fill(%new) {has_side_effect = true} : (memref<4xf32>) -> ()"
    module = sx.parse(PINNED.replace("return", f"{kernel}\n return"))
    assert "@Pin" in str(sx.decompose(module))
    with pytest.raises(ValueError, match="CreateBuffer"):
        sx.evaluate(module, X)


def test_llvm_metadata_is_dropped():
    module = sx.parse("""llvm.module_flags [#llvm.mlir.module_flag<warning, "Dwarf Version", 4>]
        llvm.linker_options ["-lm"]
        func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
          %y = arith.negf %x : tensor<4xf32>
          return %y : tensor<4xf32>
        }""")
    for program in (module, plain(module)):
        assert_close(sx.evaluate(program, X), [-X])
