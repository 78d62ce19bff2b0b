"""JAX fixes its number of devices at start-up, so the cases run in a child: this file as a script."""

import functools
import os
import re
import subprocess
import sys

import jax
import numpy as np
import pytest
from extension_kernels import KERNELS, Count, Pick, Repeat, ScaleEach, Softmax, pick, softmax
from jax import P
from jax_support import COLUMNS, A, B, W, X, Z, assert_close, grad, variant

import stablehlo_ext as sx
from stablehlo_ext import jax as sx_jax


def run(mesh, function, arrays, specs):
    """Returns the function's results on the mesh, and the collectives that it uses."""
    placed = jax.device_put(arrays, tuple(jax.NamedSharding(mesh, spec) for spec in specs))
    with jax.set_mesh(mesh):
        compiled = jax.jit(function).lower(*placed).compile()
        found = re.findall(
            r" (all-gather|all-reduce|all-to-all|collective-permute)", compiled.as_text()
        )
        return jax.block_until_ready(compiled(*placed)), set(found)


def compare(mesh, transform, ours, plain, arrays, specs):
    got, collectives = run(mesh, transform(ours), arrays, specs)
    assert_close(got, jax.jit(transform(plain))(*arrays))
    return collectives


def residuals_and_scratch_under_vmap_under_grad(mesh):
    def transform(f):
        return grad(jax.vmap(f, (0, None, None)))

    specs = P("i", "j"), P(), P()
    found = compare(mesh, transform, sx_jax.primitive(Softmax), softmax, (X, W, B), specs)
    assert found == {"all-reduce"}, found


def second_derivatives_and_forward_mode(mesh):
    def transform(f):
        return lambda x, w: (grad(grad(f))(x, w), jax.jvp(f, (x, w), (x, w)))

    compare(mesh, transform, sx_jax.primitive(Softmax), softmax, (X, W), (P("i", "j"), P()))


def a_loop_over_a_split_axis(mesh):
    def transform(f):
        return jax.vmap(grad(f), (0, None))

    compare(mesh, transform, sx_jax.primitive(Softmax), softmax, (X, W), (P("i", "j"), P()))


def operands_that_are_split_in_different_ways(mesh):
    ours, plain = (functools.partial(f, COLUMNS) for f in (sx_jax.primitive(Pick), pick))
    compare(mesh, grad, ours, plain, (A[0], Z[0]), (P(None, "i"), P("j")))
    compare(mesh, lambda f: grad(jax.vmap(f)), ours, plain, (A, Z), (P("i", "j"), P("i")))


def groups_and_result_types(mesh):
    repeat = sx_jax.primitive(variant(Repeat, times=None, decompose=None))

    def ours(x, y):
        types = [jax.ShapeDtypeStruct((*X.shape, 2), np.float32)]
        return [repeat(z, result_types=types) for z in sx_jax.primitive(ScaleEach)([x, y])]

    got, found = run(mesh, ours, (X, -X), (P("i", "j"), P("i", "j")))
    assert_close(got, [np.stack([2 * x, 2 * x], -1) for x in (X, -X)])
    assert not found, found


def a_shard_that_would_break_a_constraint(mesh):
    whole = sx.constraint("C1", "4 rows")(lambda self: sx.shape(self.x)[0] == 4)
    ours = sx_jax.primitive(variant(Softmax, whole=whole))
    assert compare(mesh, lambda f: f, ours, softmax, (X, W), (P("i", "j"), P()))


def a_decomposed_call(mesh):
    compare(mesh, grad, sx_jax.primitive(Softmax, []), softmax, (X, W), (P("i", "j"), P()))


def inside_shard_map(mesh):
    def transform(f):
        return grad(jax.shard_map(f, in_specs=(P("i"), P()), out_specs=P("i"), axis_names={"i"}))

    got, _ = run(mesh, transform(sx_jax.primitive(Softmax)), (X, W), (P("i", "j"), P()))
    assert_close(got, grad(softmax)(X, W))


def with_and_without_jit_or_a_current_mesh(mesh):
    x, w = (jax.device_put(a, jax.NamedSharding(mesh, spec)) for a, spec in [(X, P("i")), (W, P())])
    function = sx_jax.primitive(Softmax)
    assert_close([function(x, w), function(x, W), jax.jit(function)(x, w)], [softmax(X, W)] * 3)
    with jax.set_mesh(mesh):
        assert_close(grad(function)(x, w), grad(softmax)(X, W))


def an_export(mesh):
    x, w = (jax.device_put(a, jax.NamedSharding(mesh, spec)) for a, spec in [(X, P("i")), (W, P())])
    with jax.set_mesh(mesh):
        saved = sx_jax.export(jax.jit(sx_jax.primitive(Softmax)))(x, w).serialize()
        assert_close(jax.export.deserialize(saved).call(x, w), softmax(X, W))


def an_effect_needs_shard_map(mesh):
    with pytest.raises(ValueError, match="Count has a side effect.*shard_map"):
        run(mesh, sx_jax.primitive(Count), (X[0, :, 0],), (P("i"),))


def an_axis_that_a_reshape_splits_in_two(mesh):
    def transform(f):
        return grad(lambda x, w: f(x.reshape(2, 2, 8, 3), w))

    if mesh.auto_axes:  # On an Explicit axis, JAX refuses this reshape.
        line = jax.make_mesh((4,), ("i",), mesh.axis_types[:1])
        found = compare(line, transform, sx_jax.primitive(Softmax), softmax, (X, W), (P("i"), P()))
        assert found == {"all-reduce"}, found


def calls_that_differ_have_different_cache_keys(mesh):
    def text(by):
        x = jax.device_put(X, jax.NamedSharding(mesh, P("i")))
        lowered = jax.jit(lambda x: sx_jax.primitive(ScaleEach)([x], by=by)).lower(x)
        return re.sub(r'backend_config = "\d+"', "", lowered.as_text())  # A callback's address.

    assert text(2) == text(2) != text(3)


def a_maximum_keeps_a_nan_from_any_shard(mesh):
    class Peaks(sx.Kernel):
        target = "peaks"
        x = sx.Operand(type="f32[*batch, d]")
        y = sx.Result(type="f32[d]", combine="max")
        decompose = sx_jax.traced(lambda x: x.max((0, 1)))

    if mesh.explicit_axes:  # On Auto axes, XLA partitions a decomposition itself.
        x = X.copy()
        x[0, 0, 0] = x[-1, -1, 1] = np.nan
        got, _ = run(mesh, sx_jax.primitive(Peaks, []), (x,), (P("i", "j"),))
        assert_close(got, x.max((0, 1)))


CASES = [
    residuals_and_scratch_under_vmap_under_grad,
    second_derivatives_and_forward_mode,
    a_loop_over_a_split_axis,
    operands_that_are_split_in_different_ways,
    groups_and_result_types,
    a_shard_that_would_break_a_constraint,
    a_decomposed_call,
    inside_shard_map,
    with_and_without_jit_or_a_current_mesh,
    an_export,
    an_effect_needs_shard_map,
    an_axis_that_a_reshape_splits_in_two,
    calls_that_differ_have_different_cache_keys,
    a_maximum_keeps_a_nan_from_any_shard,
]


def run_child(library, count, *meshes):
    env = os.environ | {"JAX_NUM_CPU_DEVICES": "4", "PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, __file__, library, str(count), *meshes]
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=600)
    assert done.stdout.count("passed") == count * len(meshes), done.stdout + done.stderr[-6000:]


def test_a_split_batch_is_never_gathered(library):
    run_child(library, 1, "Auto,Auto", "Explicit,Explicit")


@pytest.mark.slow
def test_every_case_on_every_kind_of_mesh(library):
    run_child(library, len(CASES), "Auto,Auto", "Explicit,Explicit")


if __name__ == "__main__":
    import traceback

    sx_jax.register(sys.argv[1], *KERNELS)
    for kinds in sys.argv[3:]:
        types = tuple(jax.sharding.AxisType[kind] for kind in kinds.split(","))
        for case in CASES[: int(sys.argv[2])]:
            try:
                case(jax.make_mesh((2, 2), ("i", "j"), types))
                print("passed", kinds, case.__name__)
            except Exception:
                print("failed", kinds, case.__name__, traceback.format_exc()[-2500:])
