"""Times a declared kernel beside `jax.ffi.ffi_call`, which checks nothing. Needs the `jax` extra.

Both call jaxlib's own Cholesky kernel, so no compiler is needed. Each figure is the median, over
alternating runs, of the declared kernel's time divided by `ffi_call`'s.
"""

import itertools
import statistics
import time

import jax
import jax.numpy as jnp
import numpy as np

import stablehlo_ext as sx
from stablehlo_ext import jax as sx_jax

ROUNDS, TRACED_CALLS, EAGER_CALLS = 11, 200, 500


class Potrf(sx.Kernel):
    target = "lapack_spotrf_ffi"
    a = sx.Operand(type="f32[*batch, n, n]")
    factor = sx.Result(type="f32[*batch, n, n]")
    info = sx.Result(type="s32[*batch]")
    uplo = sx.Attr(np.uint8, default=ord("L"))


class ConstrainedPotrf(Potrf):
    @sx.constraint("C1", "uplo to be L or U")
    def _is_letter(self):
        return chr(self.uplo) in "LU"


def peer(a):
    results = jax.ShapeDtypeStruct(a.shape, a.dtype), jax.ShapeDtypeStruct(a.shape[:-2], np.int32)
    return jax.ffi.ffi_call(Potrf.target, results)(a, uplo=np.uint8(ord("L")))


def tracing(function, sizes=itertools.count(1)):  # noqa: B008
    """Every call has a shape of its own, so that none of JAX's caches answers."""
    specs = [jax.ShapeDtypeStruct((next(sizes), 4, 4), np.float32) for _ in range(TRACED_CALLS)]
    return jax.jit(lambda arrays: list(map(function, arrays))).lower(specs).as_text()


def eager(function):
    a = jnp.eye(4)
    return [function(a) for _ in range(EAGER_CALLS)]


def seconds(job, function):
    start = time.perf_counter()
    jax.block_until_ready(job(function))
    return time.perf_counter() - start


def show(name, job, calls, kernel):
    ours = sx_jax.primitive(kernel)
    job(ours), job(peer)
    pairs = [(seconds(job, ours), seconds(job, peer)) for _ in range(ROUNDS)]
    ratio = statistics.median(a / b for a, b in pairs)
    each = statistics.median(a for a, _ in pairs) / calls
    print(f"{name:38}{ratio:5.1f} x ffi_call {each * 1e6:7.0f} us a call")


if __name__ == "__main__":
    show("trace and lower", tracing, TRACED_CALLS, Potrf)
    show("trace and lower, with a constraint", tracing, TRACED_CALLS, ConstrainedPotrf)
    show("call outside jit", eager, EAGER_CALLS, Potrf)
