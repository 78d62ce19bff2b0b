"""Exports a JAX function, decomposes it, and runs it with no kernel of XLA's."""

import contextlib

import jax
import numpy as np
from support import op_names

import stablehlo_ext as sx
from stablehlo_ext.declarations.targets import targets_of


def precision(*arrays):
    is_wide = any(
        np.dtype(x.dtype).name in ("float64", "complex128", "int64", "uint64") for x in arrays
    )
    return jax.enable_x64(True) if is_wide else contextlib.nullcontext()


def exported(fn, arrays, shapes=None, platform="cpu"):
    """`shapes` has a symbolic shape for each array, with `;` between them."""
    specs, scope = arrays, jax.export.SymbolicScope()
    if shapes is not None:
        dims = [jax.export.symbolic_shape(text, scope=scope) for text in shapes.split(";")]
        specs = [jax.ShapeDtypeStruct(d, x.dtype) for d, x in zip(dims, arrays, strict=True)]
    anything = [
        jax.export.DisabledSafetyCheck.custom_call(t) for k in sx.KERNELS for t in targets_of(k)
    ]
    with precision(*arrays):
        function = jax.jit(fn, keep_unused=True)
        return sx.parse(
            jax.export.export(function, platforms=[platform], disabled_checks=anything)(*specs)
        )


def plain(module):
    assert sx.diagnose(module) == []
    done = sx.decompose(module, drop_shape_assertions=True)
    names = op_names(done)
    assert {name.partition(".")[0] for name in names} <= {"builtin", "func", "stablehlo"}
    assert "stablehlo.custom_call" not in names
    return done


def decomposed(fn, *arrays, shapes=None, platform="cpu", engine="interpreter"):
    module = plain(exported(fn, arrays, shapes, platform))
    return (
        on_iree(module)(*arrays)
        if engine == "iree"
        else sx.evaluate(module, *arrays, engine=engine)
    )


def on_iree(module):
    import iree.compiler
    import iree.runtime

    flags = ["--iree-llvmcpu-target-cpu=host", "--iree-input-demote-f64-to-f32=false"]
    binary = iree.compiler.compile_str(
        str(module), input_type="stablehlo", target_backends=["llvm-cpu"], extra_args=flags
    )
    main = iree.runtime.load_vm_flatbuffer(binary, driver="local-sync").main

    def run(*arrays):
        results = main(*arrays)
        return [
            np.array(x.to_host()) for x in (results if isinstance(results, tuple) else [results])
        ]

    return run


def on_jax(fn, *arrays):
    with precision(*arrays):
        return [np.asarray(x) for x in jax.tree.leaves(jax.jit(fn)(*arrays))]


def assert_close(got, expected, slack=200):
    """Equal within `slack` roundings of each result's largest entry."""
    assert [x.shape for x in got] == [np.shape(x) for x in expected]
    for found, wanted in zip(got, map(np.asarray, expected), strict=True):
        if wanted.dtype.kind in "biu":
            np.testing.assert_array_equal(found.astype(wanted.dtype), wanted)
        else:
            largest = np.abs(wanted[np.isfinite(wanted)]).max(initial=0).astype(float)
            np.testing.assert_allclose(
                found, wanted, 0, slack * float(np.finfo(found.dtype).eps) * largest
            )
