"""The algorithms that only large static matrices get: direct eigh, and Q in blocks."""

import jax.numpy as jnp
import numpy as np
import pytest
import scipy.linalg
from exporting import assert_close, decomposed, exported, plain
from jax import lax
from support import build, slow

import stablehlo_ext as sx
from stablehlo_ext.core.operations import find_ops
from stablehlo_ext.kernels.direct_eigh import direct_eigh
from stablehlo_ext.kernels.divide_and_conquer import tridiagonal_eigenvectors
from stablehlo_ext.kernels.qr import apply_q


def normal(shape, dtype):
    real, imag = np.random.default_rng(0).normal(size=(2, *shape))
    return real + 1j * imag if np.dtype(dtype).kind == "c" else real


def tridiagonal(d, e):
    return np.diag(d) + np.diag(e, 1) + np.diag(e, -1)


def hard_matrices(n, dtype):
    """Hermitian matrices by name. Those named "graded" determine every eigenvalue to a few eps."""
    x, i, limits = normal((n, 3 * n), dtype), np.arange(n), np.finfo(dtype)
    definite, q = x @ x.conj().T / n, np.linalg.qr(x[:, :n])[0]
    shuffled = np.random.default_rng(0).permutation(np.linspace(0, 1, n))
    matrices = {
        "random": x[:, :n],
        "huge": x[:, :n] * float(limits.max) ** 0.9,
        "tiny": x[:, :n] * float(limits.tiny) ** 0.7,
        "clustered": (q * (i % 3 + limits.eps * i)) @ q.conj().T,
        "geometric": (q * np.logspace(0, -20, n)) @ q.conj().T,
        "low rank": x[:, :3] @ x[:, :3].conj().T,
        "ones": np.ones((n, n)),
        "zero rows": definite * np.outer(i % 4 > 0, i % 4 > 0),
        "star": np.outer(i == 0, i > 0) * 1.0,
        "Wilkinson": tridiagonal(abs(i - n // 2), np.ones(n - 1)),
        "glued": tridiagonal(abs(i % 11 - 5), np.where(i[1:] % 11, 1, limits.eps**0.5)),
        "diagonal": np.diag(2.0 ** (i % 7)),
        "zero": np.zeros((n, n)),
        "graded": definite * np.outer(*[limits.eps ** (0.3 * shuffled)] * 2),
        "graded steeply": definite * np.outer(*[limits.eps ** (0.9 * shuffled)] * 2),
        "graded by one element": scipy.linalg.block_diag(limits.eps**-1.8, definite[1:, 1:]),
    }
    return {name: ((a + a.conj().T) / 2).astype(dtype) for name, a in matrices.items()}


def with_failures(matrices):
    """The matrices as one batch, followed by one with a NaN and one with an infinity."""
    batch = np.stack([*matrices.values(), *[matrices["random"]] * 2])
    batch[-2:, 2, 1] = np.nan, np.inf
    return batch


def assert_factors(name, a, u, values, vh, slack):
    """`a` is `u diag(values) vh` with unitary factors, to `slack` eps of its norm."""
    bound, scale = slack * np.finfo(a.dtype).eps, np.abs(values).max() or 1
    u, vh = u.astype(complex), vh.astype(complex)
    assert np.abs((u * (values / scale)) @ vh - a / scale).max() <= bound, name
    for q in u, vh:
        assert np.abs(q.conj().T @ q - np.eye(len(a))).max() <= bound, name


def run(function, *arrays, engine="interpreter"):
    module = build(arrays, lambda *values: [x.value for x in function(*map(sx.Tensor, values))])
    return sx.evaluate(module, *arrays, engine=engine)


@pytest.mark.parametrize(
    ("n", "dtype", "engine"),
    [
        (67, np.float32, "xla"),
        slow(64, np.float64, "xla"),
        slow(33, np.complex64, "xla"),
        slow(67, np.float32, "iree"),
    ],
)
def test_eigh_of_hard_matrices(n, dtype, engine):
    matrices = hard_matrices(n, dtype)
    vectors, values = decomposed(lax.linalg.eigh, with_failures(matrices), engine=engine)
    assert np.isnan(values[-2:]).all()
    for (name, a), v, w in zip(matrices.items(), vectors, values, strict=False):
        assert_factors(name, a, v, w, v.conj().T, 25)
        assert (np.diff(w) >= 0).all(), name
        if name.startswith("graded"):  # One wrong eigenvalue, however small, shows in the product.
            pivots = np.linalg.cholesky(a.astype(complex)).diagonal().real ** 2
            assert abs(np.prod(w / np.sort(pivots)) - 1) < 10 * n * np.finfo(dtype).eps, name
        if name == "diagonal":
            assert w.tolist() == sorted(a.diagonal().real)
            assert np.count_nonzero(v) == n


@pytest.mark.slow
@pytest.mark.parametrize(("n", "dtype"), [(67, np.float32), (33, np.complex128)])
def test_svd_of_hard_matrices(n, dtype):
    matrices = hard_matrices(n, dtype)
    matrices["graded columns"] = (normal((n, n), dtype) * np.logspace(-8, 0, n)).astype(dtype)
    results = decomposed(lax.linalg.svd, with_failures(matrices), engine="xla")
    assert np.isnan(results[1][-2:]).all()
    for (name, a), u, s, vh in zip(matrices.items(), *results, strict=False):
        assert_factors(name, a, u, s, vh, 40)
        assert (np.diff(s) <= 0).all(), name
        if name == "graded columns":
            error = np.log(s.astype(float)).sum() - np.linalg.slogdet(a.astype(complex))[1]
            assert abs(error) < 100 * n * np.finfo(dtype).eps


def test_the_direct_method_leaves_no_sweeps_to_do():
    """Jacobi's method would repair a broken direct method, and only the time would show it."""
    matrices = hard_matrices(12, np.complex64)
    names = ["random", "clustered", "low rank", "zero rows", "star", "glued", "graded"]
    batch = np.stack([matrices[name] / np.abs(matrices[name]).max() for name in names])
    for name, a, w, rest, q in zip(names, batch, *run(direct_eigh, batch), strict=True):
        assert not rest.any(), name
        assert_factors(name, a, q, w, q.conj().T, 10)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_divide_and_conquer_with_equal_poles_and_split_blocks(dtype):
    d = np.array([[2] * 7, [0] * 7, [3, 2, 1, 0, 1, 2, 3]], dtype)
    e = np.array([[-1] * 6, [1, 0, 1, 1e-9, 1, 1e-30], [1] * 6], dtype)
    [vectors] = run(lambda d, e: [tridiagonal_eigenvectors(d, e)], d, e)
    for i, (t, q) in enumerate(zip(map(tridiagonal, d, e), vectors, strict=True)):
        assert_factors(i, t, q, np.diagonal(q.T @ t @ q), q.T, 10)


@pytest.mark.parametrize("inverse", [False, True])
def test_q_in_blocks(inverse):
    a, c = normal((75, 70), complex).astype("F"), normal((75, 2), complex).astype("F")
    (packed, taus), q = scipy.linalg.qr(a, mode="raw")[0], scipy.linalg.qr(a)[0]
    found = run(lambda *x: [apply_q(*x, inverse=inverse)], packed, taus, c, engine="xla")
    assert_close(found, [q.conj().T @ c if inverse else q @ c], 20)


def test_the_ir_does_not_grow_with_the_order():
    modules = (exported(jnp.linalg.eigh, [np.zeros((n, n), "f")]) for n in (100, 1024))
    assert len({len(find_ops(plain(module).operation)) for module in modules}) == 1
