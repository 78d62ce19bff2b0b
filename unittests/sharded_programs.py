"""Programs for four devices. As a script, it saves their StableHLO, their HLO and JAX's results."""

import pickle
import sys

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.sharding import AxisType, PartitionSpec as P

X = np.random.default_rng(0).normal(size=(8, 4)).astype("f")
RING = [(0, 1), (1, 0)]


def over_one_axis(mesh):
    def body(x, y):
        return lax.psum(x, "j") * lax.axis_index("j") + lax.pmax(x, "j") + y.sum(0), y * 2

    specs = (P("j"), P())
    mapped = jax.shard_map(body, mesh=mesh, in_specs=specs, out_specs=specs, axis_names={"j"})
    return lambda x: mapped(x, x)


def over_all_axes(mesh):
    def body(x):
        return lax.ppermute(x, "i", RING) + lax.psum(x, "j")

    return jax.shard_map(
        body, mesh=mesh, in_specs=P("j", "i"), out_specs=P(("i", "j")), check_vma=False
    )


def resharded(mesh):
    def place(x, *spec):
        return lax.with_sharding_constraint(x, jax.NamedSharding(mesh, P(*spec)))

    def function(x):
        gram = place(place(x.T, None, "i") @ place(x, "i", "j"), "i")
        moved = place(jnp.sin(place(x, "i", "j")), "j", "i")
        return place(moved @ gram + 1), place(jnp.cos(place(x, "i")), None, "i")

    return function


def unreduced(mesh):
    terms = P(unreduced={"i"})

    def product(x):
        return jax.shard_map(
            lambda x: lax.pcast(x.T @ x, "i", to="unreduced"),
            mesh=mesh,
            in_specs=P("i"),
            out_specs=terms,
        )(jax.sharding.reshard(x, jax.NamedSharding(mesh, P("i"))))

    summed = jax.shard_map(
        lambda x: lax.psum(x + x, "i") ** 2, mesh=mesh, in_specs=terms, out_specs=P()
    )
    return lambda x: (
        summed(product(x)),
        jax.sharding.reshard(product(x), jax.NamedSharding(mesh, P())),
    )


def saved_forms(program, axis_type):
    devices = np.reshape(jax.devices("cpu"), (2, 2))
    mesh = jax.sharding.Mesh(devices, ["i", "j"], axis_types=(axis_type,) * 2)
    lowered = jax.jit(program(mesh)).lower(X)
    results = [np.asarray(x) for x in jax.tree.leaves(lowered.compile()(X))]
    return results, {"stablehlo": lowered.as_text(), "hlo": lowered.as_text("hlo")}


def main(path):
    jax.config.update("jax_num_cpu_devices", 4)
    found = {
        p.__name__: saved_forms(p, AxisType.Auto) for p in (over_one_axis, over_all_axes, resharded)
    }
    if hasattr(lax, "pcast"):
        found["unreduced"] = saved_forms(unreduced, AxisType.Explicit)
    with open(path, "wb") as file:
        pickle.dump(found, file)


if __name__ == "__main__":
    main(sys.argv[1])
