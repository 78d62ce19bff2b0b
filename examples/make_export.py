"""Writes `sampling_export.bin`, a shape-polymorphic JAX export. Needs the `jax` extra."""

from pathlib import Path

import jax
import jax.numpy as jnp

# Keeps the folders of whoever runs this out of the export's source locations.
jax.config.update("jax_hlo_source_file_canonicalization_regex", ".*/")


def sample(logits, noise):
    """Picks one of the `k` likeliest tokens in each row."""
    top, tokens = jax.lax.top_k(logits, noise.shape[1])
    choice = jnp.argmax(top + noise, axis=1)
    return jnp.take_along_axis(tokens, choice[:, None], axis=1)


if __name__ == "__main__":
    b, v, k = jax.export.symbolic_shape("b, v, k", constraints=["v >= k"])
    specs = jax.ShapeDtypeStruct((b, v), jnp.float32), jax.ShapeDtypeStruct((b, k), jnp.float32)
    exported = jax.export.export(jax.jit(sample))(*specs)
    Path(__file__).with_name("sampling_export.bin").write_bytes(exported.serialize())
