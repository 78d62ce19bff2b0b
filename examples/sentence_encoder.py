"""A real model, from Hugging Face to an export, to plain dynamic StableHLO, to IREE.

It needs the `examples` extra, and downloads 90 MB.
"""

from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file

import stablehlo_ext as sx

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
LAYERS, HEADS, MAX_LENGTH = 6, 12, 512


class Encoder:
    """A BERT encoder with mean pooling. An export holds its weights as constants."""

    def __init__(self) -> None:
        self._weights = load_file(hf_hub_download(MODEL, "model.safetensors"))

    def _dense(self, x: jax.Array, name: str) -> jax.Array:
        matrix, bias = self._weights[name + ".weight"], self._weights[name + ".bias"]
        return jnp.einsum("...i,oi->...o", x, matrix) + bias

    def _normalize(self, x: jax.Array, name: str) -> jax.Array:
        gain, bias = (self._weights[f"{name}.LayerNorm.{part}"] for part in ("weight", "bias"))
        return jax.nn.standardize(x, epsilon=1e-12) * gain + bias

    def _attend(self, x: jax.Array, is_token: jax.Array, name: str) -> jax.Array:
        def heads(part: str) -> jax.Array:
            return self._dense(x, f"{name}.self.{part}").reshape(*is_token.shape, HEADS, -1)

        query = heads("query")
        logits = jnp.einsum("nihc,njhc->nhij", query, heads("key")) * query.shape[-1] ** -0.5
        shares = jax.nn.softmax(jnp.where(is_token[:, None, None], logits, -1e30))
        return jnp.einsum("nhij,njhc->nihc", shares, heads("value")).reshape(x.shape)

    def _residual(self, x: jax.Array, update: jax.Array, name: str) -> jax.Array:
        return self._normalize(x + self._dense(update, f"{name}.output.dense"), f"{name}.output")

    def embed(self, tokens: jax.Array) -> jax.Array:
        """A unit vector for each row of `tokens`, in which 0 is padding."""
        words, places, segments = (
            jnp.asarray(self._weights[f"embeddings.{kind}_embeddings.weight"])
            for kind in ("word", "position", "token_type")
        )
        is_token = tokens != 0
        x = self._normalize(words[tokens] + places[: tokens.shape[1]] + segments[0], "embeddings")
        for i in range(LAYERS):
            block, attention = f"encoder.layer.{i}", f"encoder.layer.{i}.attention"
            x = self._residual(x, self._attend(x, is_token, attention), attention)
            wide = jax.nn.gelu(self._dense(x, f"{block}.intermediate.dense"), approximate=False)
            x = self._residual(x, wide, block)
        total = jnp.where(is_token[..., None], x, 0).sum(axis=1)
        return total * jax.lax.rsqrt(jnp.square(total).sum(axis=1, keepdims=True))

    def export(self) -> jax.export.Exported:
        sizes = jax.export.symbolic_shape("n, length", constraints=[f"length <= {MAX_LENGTH}"])
        return jax.export.export(jax.jit(self.embed))(jax.ShapeDtypeStruct(sizes, np.int32))


def main() -> None:
    encoder = Encoder()
    plain = sx.decompose(encoder.export())  # Still dynamic, and with its shape constraints.
    embed = sx.compile(plain, engine="iree", dynamic=True)

    # Each word here is a token of its own. Other text needs the model's tokenizer.
    vocabulary = Path(hf_hub_download(MODEL, "vocab.txt")).read_text("utf-8").split("\n")
    for sentences in (
        ["rain is on its way", "it will be wet soon", "the compiler rejects this loop"],
        ["a cat sleeps on the warm stones of the garden wall", "the kitten rests"],
    ):
        rows = [list(map(vocabulary.index, f"[CLS] {text} [SEP]".split())) for text in sentences]
        tokens = np.int32([np.pad(row, (0, max(map(len, rows)) - len(row))) for row in rows])
        [vectors] = embed(tokens)
        np.testing.assert_allclose(vectors, jax.jit(encoder.embed)(tokens), atol=1e-4)
        print(f"{tokens.shape}: equal to JAX. Likeness to the first:", vectors[1:] @ vectors[0])


if __name__ == "__main__":
    main()
