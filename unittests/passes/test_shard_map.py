"""A shard_map for one device gives what JAX gives on four."""

import pickle

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from exporting import assert_close, exported, plain
from jax import lax
from jax.sharding import AbstractMesh, AxisType, PartitionSpec as P
from support import ROOT, run_python

import stablehlo_ext as sx

X = np.random.default_rng(0).normal(size=(8, 4)).astype("f")
RING = [(0, 1), (1, 0)]


def uneven_loop(x):
    def step(state):
        return state[0] + 1, lax.psum(state[1], "j") * 0.5 + x

    return lax.while_loop(lambda state: state[0] <= lax.axis_index("i"), step, (0, x))[1]


BODIES = {
    "reductions": lambda x: lax.psum(x, "i") + lax.pmax(x, ("i", "j")) * lax.axis_index("j"),
    "permute": lambda x: jax.jit(lambda x: lax.ppermute(x, "i", [(0, 1)]))(x),
    "gather and scatter": lambda x: lax.psum_scatter(
        lax.all_gather(x, ("j", "i"), axis=1, tiled=True) * lax.axis_index("i"),
        "j",
        scatter_dimension=1,
        tiled=True,
    ),
    "all to all": lambda x: lax.all_to_all(x, "j", 1, 0, tiled=True),
    "ring": lambda x: lax.fori_loop(0, 3, lambda _, y: lax.ppermute(y, "j", RING) + x, x),
    "uneven loop": uneven_loop,
    "branches": lambda x: lax.cond(lax.axis_index("i") == 0, lambda: lax.psum(x, "j"), lambda: -x),
    "kernel": lambda x: lax.pmean(jnp.linalg.cholesky(x.T @ x + jnp.eye(4)), "i"),
}


def program(name, mesh):
    if name == "nested":
        inner = jax.shard_map(
            lambda x: lax.psum(x, "j") + x,
            in_specs=P(None, "j"),
            out_specs=P(None, "j"),
            axis_names={"j"},
        )
        return jax.shard_map(
            lambda x: lax.ppermute(inner(x), "i", RING),
            mesh=mesh,
            in_specs=P("i"),
            out_specs=P("i"),
            axis_names={"i"},
        )
    return jax.shard_map(
        BODIES[name], mesh=mesh, in_specs=P(("j", "i")), out_specs=P(("i", "j")), check_vma=False
    )


@pytest.fixture(scope="module")
def on_four_devices(tmp_path_factory):
    path = tmp_path_factory.mktemp("mesh") / "results"
    run_python(f"""
        import pickle, sys, jax
        jax.config.update("jax_num_cpu_devices", 4)
        sys.path[:0] = {[str(ROOT / "unittests"), str(ROOT / "unittests" / "passes")]}
        from test_shard_map import BODIES, X, program
        mesh = jax.sharding.Mesh(np.reshape(jax.devices("cpu"), (2, 2)), ["i", "j"])
        results = {{name: np.asarray(jax.jit(program(name, mesh))(X)) for name in [*BODIES, "nested"]}}
        open({str(path)!r}, "wb").write(pickle.dumps(results))
    """)
    return pickle.loads(path.read_bytes())


@pytest.mark.parametrize("shapes", [None, "4*b, 4"])
@pytest.mark.parametrize("name", [*BODIES, "nested"])
def test_like_four_devices(on_four_devices, name, shapes):
    mesh = AbstractMesh((2, 2), ("i", "j"), axis_types=(AxisType.Auto,) * 2)
    module = exported(program(name, mesh), [X], shapes)
    assert "sdy" not in str(sx.specialize(module, [X]))
    for form in (module, plain(module)):
        assert_close(sx.evaluate(form, X), [on_four_devices[name]])


def test_the_older_spelling():
    module = sx.parse("""func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
      %0 = stablehlo.custom_call @Sharding(%x) {mhlo.sharding = "{devices=[2,2]<=[4] last_tile_dim_replicate}"} : (tensor<4xf32>) -> tensor<4xf32>
      %1 = stablehlo.custom_call @SPMDFullToShardShape(%0) {mhlo.sharding = "{manual}"} : (tensor<4xf32>) -> tensor<2xf32>
      %2 = "stablehlo.collective_permute"(%1) {channel_handle = #stablehlo.channel_handle<handle = 1, type = 0>,
          source_target_pairs = dense<[[2, 0], [3, 1]]> : tensor<2x2xi64>} : (tensor<2xf32>) -> tensor<2xf32>
      %3 = stablehlo.custom_call @SPMDShardToFullShape(%2) {mhlo.sharding = "{devices=[2,2]<=[4] last_tile_dim_replicate}"} : (tensor<2xf32>) -> tensor<4xf32>
      return %3 : tensor<4xf32> }""")
    assert sx.evaluate(module, [1, 2, 3, 4])[0].tolist() == [3, 4, 0, 0]
