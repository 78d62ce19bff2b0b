"""IREE against XLA, as an engine and under a user's own `iree-compile`."""

import differential_iree
import differential_packed
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from differential_packed import CASES, DTYPES, FUNCTIONS
from jax import lax

import stablehlo_ext as sx

# All of the cases would take 25 minutes. These types get them all, and each other a share.
IN_FULL = [("float32", "static"), ("uint8", "static"), ("float32", "dynamic")]
SHARES = {"static": 5, "dynamic": 12}


@pytest.mark.slow
@pytest.mark.parametrize("sizes", SHARES)
@pytest.mark.parametrize("dtype", DTYPES)
def test_iree_agrees_with_xla(dtype, sizes):
    step = 1 if (dtype, sizes) in IN_FULL else SHARES[sizes]
    names = list(CASES)[list(DTYPES).index(dtype) % step :: step]
    if dtype == "float8_e8m0fnu":  # It has no zero.
        names = [name for name in names if name not in ("iota", "reduce_window", "triangular")]
    found = differential_iree.differences(0, dtype, names, is_dynamic=sizes == "dynamic")
    assert [case for case in found if "0 does not fit float8_e8m0fnu" not in case[1]] == []


def run_without_our_flags(export, args):
    import iree.compiler
    import iree.runtime

    binary = iree.compiler.compile_str(
        str(sx.decompose(export, consumer="iree")),
        input_type="stablehlo",
        target_backends=["llvm-cpu"],
        extra_args=["--iree-llvmcpu-target-cpu=host"],
    )
    results = iree.runtime.load_vm_flatbuffer(binary, driver="local-sync").main(*args)
    return [x.to_host().view(aval.dtype) for x, aval in zip(results, export.out_avals, strict=True)]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("dtype", "names"),
    [
        ("float32", sorted(FUNCTIONS)),
        ("complex64", ["div", "exp", "log", "sqrt"]),
        ("float16", ["long_sum", "initial_value"]),
        ("uint8", ["converted_product", "matrix_products", "rearrange"]),
    ],
)
def test_the_corrections_hold_without_our_flags(dtype, names):
    found = differential_packed.differences(run_without_our_flags, 0, DTYPES[dtype], names)
    assert list(found) == []


def corrected_functions(x):
    return jnp.sin(x) + x**x


def export_at_any_size():
    spec = jax.ShapeDtypeStruct(jax.export.symbolic_shape("n"), np.float32)
    return jax.export.export(jax.jit(corrected_functions))(spec)


def test_only_iree_gets_the_corrections_each_as_one_map():
    plain, ready = (
        str(sx.decompose(export_at_any_size(), consumer=c, keep=["shape_assertion"]))
        for c in (None, "iree")
    )
    assert [plain.count(f"stablehlo.{name}") for name in ("sine", "power", "map")] == [1, 1, 0]
    assert [ready.count(f"stablehlo.{name}") for name in ("sine", "power", "map")] == [0, 0, 2]


@pytest.mark.parametrize("engine", ["interpreter", "xla"])
def test_a_module_for_iree_still_runs_elsewhere(engine):
    ready = sx.decompose(export_at_any_size(), consumer="iree", drop_shape_assertions=True)
    x = np.float32([0, 0.5, 3, -2, -1e6])
    np.testing.assert_allclose(
        sx.evaluate(ready, x, engine=engine)[0], corrected_functions(x), 1e-6
    )


def reductions_of_constants(x):
    """IREE folds each input to one constant."""
    whole, results = x.astype(np.int32), []
    two = jnp.full(x.shape, 2)
    overwritten = lax.fori_loop(0, 4, lambda *_: two, whole)
    for ones in (two, (whole == whole) * 2, whole * 0 + 2, overwritten):
        for y in (ones, ones.astype(np.float32)):
            pooled = lax.reduce_window(y, y.dtype.type(0), lax.add, (1, 3), (1, 1), "VALID")
            results += [y.sum(), y.sum(0), y.sum(1), y[0].sum(), y[0, :3].prod(), pooled]
    image = two.astype(np.float32)
    products = [image @ image.T, image[0] @ image[0], jnp.einsum("ij,ij->i", image, image)]
    return *results, *products, jnp.cumsum(image, 1), jnp.convolve(image[0], image[0, :3], "valid")


@pytest.mark.slow
@pytest.mark.parametrize("shape", ["2, 100", "n + 1, 100"])
def test_reductions_of_constants(shape):
    x = np.zeros((2, 100), np.float32)
    spec = jax.ShapeDtypeStruct(jax.export.symbolic_shape(shape), x.dtype)
    export = jax.export.export(jax.jit(reductions_of_constants))(spec)
    got = sx.compile(export, engine="iree", dynamic="n" in shape)(x)
    for i, (found, wanted) in enumerate(zip(got, reductions_of_constants(x), strict=True)):
        np.testing.assert_array_equal(found, wanted, f"result {i}")
