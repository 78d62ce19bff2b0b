"""A JAX primitive that lowers to jaxlib's LAPACK Cholesky kernel. Needs the `jax` extra."""

import jax
import jax.extend
import numpy as np
from jax.interpreters import mlir

import stablehlo_ext as sx
from stablehlo_ext import jax as sx_jax

TARGET = "lapack_spotrf_ffi"
COLUMN_MAJOR = (0, 1)

# JAX binds its LAPACK kernels when it first lowers one. Until then, calling one segfaults.
jax.jit(jax.numpy.linalg.cholesky).lower(np.eye(1, dtype=np.float32))

potrf_p = jax.extend.core.Primitive("potrf")
potrf_p.multiple_results = True
potrf_p.def_abstract_eval(lambda a: (a, jax.core.ShapedArray((), np.int32)))


def potrf_lowering(ctx, a):
    return sx.custom_call(
        TARGET,
        result_types=sx_jax.result_types(ctx),
        result_shapes=sx_jax.result_shapes(ctx),
        operands=[a],
        operand_layouts=[COLUMN_MAJOR],
        result_layouts=[COLUMN_MAJOR, ()],
        operand_output_aliases={0: 0},
        backend_config={"uplo": np.uint8(ord("L"))},
    ).results


mlir.register_lowering(potrf_p, potrf_lowering, platform="cpu")


@jax.jit
def cholesky(a):
    factor, _status = potrf_p.bind(a)
    return jax.numpy.tril(factor)  # LAPACK leaves the other triangle as it was.


def positive_definite(n):
    x = np.random.default_rng(n).normal(size=(n, n))
    return np.float32(x @ x.T + n * np.eye(n))


if __name__ == "__main__":
    a = positive_definite(4)
    np.testing.assert_allclose(cholesky(a), np.linalg.cholesky(a), atol=1e-5)
    print("jit: equal to NumPy")

    spec = jax.ShapeDtypeStruct(jax.export.symbolic_shape("n, n"), np.float32)
    saved = jax.export.export(cholesky, platforms=["cpu"])(spec).serialize()
    for n in (3, 7):
        a = positive_definite(n)
        factor = jax.export.deserialize(saved).call(a)
        np.testing.assert_allclose(factor, np.linalg.cholesky(a), atol=1e-5)
        print(f"export at n = {n}: equal to NumPy")
