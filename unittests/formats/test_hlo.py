"""HLO as XLA prints it after compiling for the CPU."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from exporting import assert_close, on_jax, plain
from jax import lax
from support import slow

import stablehlo_ext as sx

X = np.random.default_rng(0).normal(size=(4, 4)).astype("f")
SLOW = {
    "solve": lambda x: jnp.linalg.solve(x, x.T),
    "eigenvalues": lambda x: jnp.linalg.eigvalsh(x @ x.T),
    "batched qr": lambda x: abs(jnp.linalg.qr(x.reshape(2, 4, 2))[1]),
    "top k": lambda x: lax.top_k(x, 2),
    "scan": lambda x: lax.scan(lambda c, row: (jnp.tanh(c + row),) * 2, x[0], x),
    "bitcasts": lambda x: (x.T.view("uint8"), x.reshape(2, 2, 4).transpose(2, 0, 1)),
    "special functions": lambda x: (lax.erf(x), jnp.sinh(x), jnp.arccos(x / 9)),
    "scatter": lambda x: x.at[jnp.argsort(x[0])[:2]].add(1),
}


@pytest.mark.parametrize(
    "function",
    [
        pytest.param(lambda x: jnp.linalg.cholesky(x @ x.T + jnp.eye(4)), id="cholesky"),
        *[slow(f, id=name) for name, f in SLOW.items()],
    ],
)
def test_compiled_hlo_gives_what_jax_gives(function):
    module = sx.parse(jax.jit(function).lower(X).compile().as_text())
    assert_close(sx.evaluate(plain(module), X), on_jax(function, X))


def test_what_xla_prints_and_cannot_parse():
    quoted = "constant({...}), api_version=API_VERSION_UNSPECIFIED"
    module = sx.parse(f"""HloModule m
        ENTRY e {{
          w = f32[40] constant({{...}})
          ROOT y = f32[40] custom-call(w), custom_call_target="Prefetch",
            api_version=API_VERSION_UNSPECIFIED, backend_config="{quoted}"
        }}""")
    assert "dense_resource<__elided__>" in str(module)
    assert f'backend_config = "{quoted}"' in str(module)
