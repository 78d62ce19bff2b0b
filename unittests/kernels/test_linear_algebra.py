"""Seeded properties of each family. Where vectors are not unique, residuals stand for them."""

import itertools

import hypothesis
import hypothesis.strategies as st
import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.linalg
from exporting import assert_close, decomposed, on_jax, plain
from jax import lax
from support import build, slow

import stablehlo_ext as sx

DTYPES = [np.float32, np.float64, np.complex64, np.complex128]
KINDS = ["plain", "huge", "tiny", "low rank", "graded", "zero", "integers"]


def matrix(shape, dtype=np.float32, kind="plain", seed=0):
    rng, (*batch, m, n) = np.random.default_rng(seed), shape

    def normal(*shape):
        return rng.normal(size=shape) + (
            1j * rng.normal(size=shape) if np.dtype(dtype).kind == "c" else 0
        )

    extreme = float(np.finfo(dtype).max) ** 0.7
    return {
        "plain": lambda: normal(*shape),
        "huge": lambda: normal(*shape) * extreme,
        "tiny": lambda: normal(*shape) / extreme,
        "low rank": lambda: normal(*batch, m, n // 2) @ normal(*batch, n // 2, n),
        "graded": lambda: normal(*shape) * np.logspace(0, -12, n),
        "zero": lambda: np.zeros(shape),
        "integers": lambda: np.round(normal(*shape) * 0.7),
    }[kind]().astype(dtype)


@st.composite
def cases(draw, square=False, kinds=KINDS, platforms=("cpu", "cuda", "rocm", "tpu")):
    """A batch of matrices, and how to export a function of it."""
    batch, m = draw(st.sampled_from([(), (2,), (1, 2)])), draw(st.integers(1, 6))
    shape = (*batch, m, m if square else draw(st.integers(1, 6)))
    a = matrix(
        shape,
        draw(st.sampled_from(DTYPES)),
        draw(st.sampled_from(kinds)),
        draw(st.integers(0, 999)),
    )
    platform = draw(st.sampled_from(platforms))
    names = ["a", "b"][: len(batch)] + list(map(str, shape[-2:]))
    if platform == "cpu" and draw(st.booleans()):
        names[-2:] = "n", "n" if square else "m"
    return a, {"platform": platform, "shapes": draw(st.sampled_from([None, ",".join(names)]))}


def seeded(strategy, *more):
    count = hypothesis.settings().max_examples // 5
    return lambda test: hypothesis.settings(max_examples=count)(
        hypothesis.given(strategy, *more)(test)
    )


def adjoint(a):
    return a.conj().mT


def assert_residual(found, a, slack=100):
    """`found` is `a`, up to roundings of the largest entry of each matrix."""
    scale = np.abs(a).max((-2, -1), keepdims=True)
    assert (np.abs(found - a) <= slack * np.finfo(a.dtype).eps * scale).all(), (found, a)


def assert_unitary(q, slack=100):
    assert_residual(
        adjoint(q) @ q,
        np.broadcast_to(np.eye(q.shape[-1], dtype=q.dtype), (adjoint(q) @ q).shape),
        slack,
    )


def positive(a):
    return a @ adjoint(a) + np.eye(a.shape[-1], dtype=a.dtype)


@seeded(cases(square=True, kinds=["plain", "low rank"]))
def test_cholesky(case):
    a, how = positive(case[0]), case[1]
    assert_close(decomposed(jnp.linalg.cholesky, a, **how), [np.linalg.cholesky(a)])


@pytest.mark.slow
@seeded(cases())
def test_lu(case):
    a, how = case
    packed, pivots, order = decomposed(lax.linalg.lu, a, **how)
    k = min(a.shape[-2:])
    lower = np.tril(packed[..., :k], -1) + np.eye(a.shape[-2], k)
    assert np.abs(lower).max() < 1.5
    assert_residual(
        lower @ np.triu(packed[..., :k, :]), np.take_along_axis(a, order[..., None], -2)
    )
    assert_close([order], [lax.linalg.lu_pivots_to_permutation(pivots, a.shape[-2])])


@seeded(cases(), st.booleans())
def test_qr(case, pivoting):
    a, how = case
    how |= {"platform": "cpu"} if pivoting else {}
    how |= (
        {"shapes": None} if "m" in (how["shapes"] or "") else {}
    )  # JAX must know which is larger.
    q, r, *order = decomposed(lambda a: lax.linalg.qr(a, pivoting=pivoting), a, **how)
    assert_unitary(q)
    assert_residual(q @ r, np.take_along_axis(a, order[0][..., None, :], -1) if pivoting else a)
    sizes = np.abs(np.diagonal(r, 0, -2, -1))
    assert not pivoting or (np.diff(sizes) <= 1e-5 * sizes.max()).all()


@pytest.mark.slow
@seeded(cases(square=True, platforms=["cpu", "cuda", "rocm"]), st.booleans())
def test_eigh(case, lower):
    a, how = case
    v, w = decomposed(lambda a: lax.linalg.eigh(a, lower=lower, symmetrize_input=False), a, **how)
    half = np.tril(a, -1) if lower else np.triu(a, 1)
    whole = (half + adjoint(half) + a.real * np.eye(a.shape[-1])).astype(a.dtype)
    assert_unitary(v)
    assert_residual((v * w[..., None, :]) @ adjoint(v), whole)
    assert (np.diff(w) >= 0).all()


@pytest.mark.slow
@seeded(cases(platforms=["cpu", "cuda", "rocm"]), st.booleans(), st.sampled_from(["DEFAULT", "QR"]))
def test_svd(case, complete, algorithm):
    a, how = case
    algorithm = getattr(lax.linalg.SvdAlgorithm, algorithm)

    def both(a):
        return *lax.linalg.svd(a, full_matrices=complete, algorithm=algorithm), lax.linalg.svd(
            a, compute_uv=False, algorithm=algorithm
        )

    u, s, vh, only = decomposed(both, a, **how)
    assert_unitary(u), assert_unitary(adjoint(vh))
    assert_residual((u[..., : s.shape[-1]] * s[..., None, :]) @ vh[..., : s.shape[-1], :], a)
    assert_close([s, only], [np.linalg.svd(a, compute_uv=False)] * 2)


def check_eig(a, w, left, right, slack=500):
    bound = slack * np.finfo(a.dtype).eps * np.abs(a).max()
    assert np.abs(a @ right - right * w[..., None, :]).max() <= bound
    assert np.abs(adjoint(left) @ a - w[..., None] * adjoint(left)).max() <= bound
    np.testing.assert_allclose(np.linalg.norm([left, right], axis=-2), 1, 1e-4)
    assert np.abs(w.sum(-1) - np.trace(a, 0, -2, -1)).max() <= bound
    if a.dtype.kind == "f":
        np.testing.assert_array_equal(np.sort(w), np.sort(w.conj()))


@pytest.mark.slow
@seeded(cases(square=True, kinds=["plain", "huge", "tiny", "low rank", "zero"], platforms=["cpu"]))
def test_eig(case):
    check_eig(case[0], *decomposed(lax.linalg.eig, case[0], **case[1]))


@pytest.mark.slow
@seeded(cases(square=True, platforms=["cpu"]))
def test_schur(case):
    a, how = case
    t, z = decomposed(lax.linalg.schur, a, **how)
    assert_unitary(z)
    assert_residual(z @ t @ adjoint(z), a, 300)
    below = np.diagonal(t, -1, -2, -1) != 0
    assert not np.tril(t, -2).any()
    assert not (below[..., 1:] & below[..., :-1] if a.dtype.kind == "f" else below).any()


CYCLE = np.roll(np.eye(7, dtype="f"), 1, 0)
COMPANION = np.float32(scipy.linalg.companion(np.poly([1e-3, 0.1, 1, 30, 2000])))


@pytest.mark.parametrize(
    "a",
    [
        CYCLE,
        np.eye(5, k=-1, dtype="f"),
        np.triu(np.ones((6, 6), "f")),
        COMPANION,
        slow(matrix((40, 40))),
    ],
)
def test_eig_of_hard_matrices(a):
    # XLA takes seconds to compile this, so small matrices are faster on the interpreter.
    w, left, right = decomposed(lax.linalg.eig, a, engine="xla" if len(a) > 10 else "interpreter")
    check_eig(a, w, left, right)
    if a is COMPANION:  # Without balancing, the small roots are lost.
        np.testing.assert_allclose(np.sort(w.real), [1e-3, 0.1, 1, 30, 2000], 1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("dtype", DTYPES)
def test_lapacks_own_factors(dtype):
    def factors(a):
        return (
            lax.linalg.lu(a[..., :3]),
            jnp.linalg.qr(a[..., :3], "raw"),
            lax.linalg.hessenberg(a),
            lax.linalg.tridiagonal(a, lower=True),
            lax.linalg.tridiagonal(a, lower=False),
        )

    a = matrix((2, 5, 5), dtype)
    assert_close(decomposed(factors, a, shapes="b,5,5"), on_jax(factors, a))


@pytest.mark.slow
@pytest.mark.parametrize("platform", ["cpu", "tpu"])
def test_every_option_of_a_triangular_solve(platform):
    def solve(a, b):
        names = "left_side lower transpose_a conjugate_a unit_diagonal".split()
        options = (
            dict(zip(names, flags, strict=True))
            for flags in itertools.product([False, True], repeat=5)
        )
        return [lax.linalg.triangular_solve(a, b if o["left_side"] else b.mT, **o) for o in options]

    a, b = (
        matrix((2, 4, 4), np.complex64) + 4 * np.eye(4, dtype="f"),
        matrix((2, 4, 3), np.complex64),
    )
    assert_close(
        decomposed(solve, a, b, shapes="b,n,n; b,n,m", platform=platform), on_jax(solve, a, b)
    )


@pytest.mark.parametrize(
    ("n", "platform", "shapes"),
    [(1, "cpu", "b,n;" * 3 + "b,n,k"), (6, "cpu", "b,n;" * 3 + "b,n,k"), (6, "cuda", None)],
)
@pytest.mark.parametrize("dtype", [np.float32, np.complex128])
def test_a_tridiagonal_solve_pivots(n, platform, shapes, dtype):
    (dl, d, du), b = matrix((3, 2, n), dtype), matrix((2, n, 3), dtype, seed=1)
    dl[:, 0] = du[:, -1] = 0
    d[:, : n // 3] = 0
    dense = [
        np.diag(x[1:], -1) + np.diag(y) + np.diag(z[:-1], 1)
        for x, y, z in zip(dl, d, du, strict=True)
    ]
    got = decomposed(lax.linalg.tridiagonal_solve, dl, d, du, b, shapes=shapes, platform=platform)
    assert_close(got, [np.linalg.solve(dense, b)], 2000)


@pytest.mark.parametrize(
    "fn", [jnp.linalg.cholesky, jnp.linalg.eigvalsh, jnp.linalg.svdvals, jnp.linalg.eigvals]
)
@pytest.mark.parametrize("poison", [np.nan, np.inf])
def test_a_failure_stays_in_its_own_matrix(fn, poison):
    a = positive(matrix((2, 4, 4)))
    alone, a[1, 2, 1] = decomposed(fn, a[0])[0], poison
    good, bad = decomposed(fn, a)[0]
    assert_close([good], [alone], 1)
    assert np.isnan(bad[-1]).all()


def kernel(name):
    return next(cls for cls in sx.KERNELS if cls.__name__ == name)


A, EYE = matrix((2, 4, 4)), np.eye(4, dtype="f")


@pytest.mark.parametrize(
    ("name", "operands", "options"),
    [
        (
            "LapackPotrf",
            [np.stack([positive(A[0]), EYE * [1, 1, -1, 1]], dtype="f")],
            {"uplo": ord("U")},
        ),
        ("Getrf", [A * np.float32([1, 0, 1, 0])], {}),
        (
            "Gehrd",
            [np.triu(A) + np.pad(A[:, 1:, 1:], [(0, 0), (1, 0), (1, 0)])],
            {"low": 2, "high": 4},
        ),
        ("Geqp3", [A, np.int32([[0, 1, 0, 1], [0] * 4])], {}),
        (
            "LapackGtsv",
            [*np.float32([[[0, 0, 1]], [[1, 0, 0]], [[1, 0, 0]]]), np.ones((1, 3, 1), "f")],
            {},
        ),
    ],
)
def test_options_and_info_that_jax_hides(name, operands, options):
    module = build(operands, lambda *values: kernel(name).build(*values, **options))
    real, ours = (sx.evaluate(m, *operands, engine="xla") for m in (module, plain(module)))
    if name in ("LapackPotrf", "LapackGtsv"):  # After a failure, the rest is unspecified.
        real, ours = ([x[0][:1] * (name == "LapackPotrf"), x[-1]] for x in (real, ours))
        assert real[-1].any()
    assert_close(ours, real)


def test_kernels_that_this_machine_cannot_run():
    def run(name, *operands, **options):
        return sx.evaluate(build(operands, lambda *v: kernel(name).build(*v, **options)), *operands)

    a, w = A[0], A[1, 0]
    r, (packed, taus) = np.linalg.cholesky(positive(a)).T.copy(), scipy.linalg.qr(a, mode="raw")[0]
    assert_close(
        run("GpuCholeskyUpdate", r, w)[:1], [np.linalg.cholesky(positive(a) + np.outer(w, w)).T]
    )
    assert_close(
        [np.tril(run("GpuSyrk", a, EYE, np.float32(2), np.float32(3))[0])],
        [np.tril(2 * a @ a.T + 3 * EYE)],
    )
    for left, transpose in itertools.product([False, True], repeat=2):
        q = scipy.linalg.qr(a)[0].T if transpose else scipy.linalg.qr(a)[0]
        assert_close(
            run("Ormqr", packed, taus, A[1], left=left, transpose=transpose),
            [q @ A[1] if left else A[1] @ q],
        )
    _, values, _, vectors, _ = run("GpuGeev", np.float32([[1, -2], [1, 1]]))
    np.testing.assert_allclose(
        np.float32([[1, -2], [1, 1]]) @ (vectors @ [1, 1j]), values[0] * (vectors @ [1, 1j]), 1e-5
    )
    real, imag, left, right, _ = run("GpuRealEig", a, left=True)
    check_eig(a, real + 1j * imag, left, right)
    assert_close(run("Gamma", np.float32([0.5, 4])), [np.log([np.pi**0.5, 6])])
    # From the known answers of Random123.
    assert np.ravel(run("GpuThreefry", *np.zeros((4, 1), np.uint32))).tolist() == [
        0x6B200159,
        0x99BA4EFE,
    ]


@pytest.mark.slow
@pytest.mark.parametrize("fn", [jnp.linalg.eigh, jnp.linalg.svd])
def test_the_tpu_spellings_of_eigh_and_svd(fn):
    a = positive(A)
    index = 0 if fn is jnp.linalg.eigh else 1
    assert_close([decomposed(fn, a, platform="tpu", engine="xla")[index]], [on_jax(fn, a)[index]])


@pytest.mark.parametrize("shapes", [None, "n, n"])
def test_a_triangular_matrix_in_any_order_has_exact_eigenvalues(shapes):
    order = np.random.default_rng(0).permutation(8)
    a = np.tril(np.ones((8, 8), "f"))[order][:, order]
    assert decomposed(jnp.linalg.eigvals, a, shapes=shapes)[0].tolist() == [1] * 8
    form, z = decomposed(lax.linalg.schur, a, shapes=shapes)
    assert (form.diagonal().tolist(), (z @ form @ z.T).tolist()) == ([1] * 8, a.tolist())


def test_eigh_solves_a_small_block_beside_a_large_entry():
    a = np.float32([[1e12, 0, 0], [0, 2, 1], [0, 1, 2]])
    np.testing.assert_allclose(decomposed(jnp.linalg.eigvalsh, a)[0], [1, 3, 1e12], 1e-6)


def test_empty_matrices():
    def all_of(a):
        return (
            jnp.linalg.cholesky(a),
            lax.linalg.lu(a),
            jnp.linalg.qr(a),
            jnp.linalg.eigh(a),
            jnp.linalg.eig(a),
        )

    for shape in [(0, 3, 3), (2, 0, 0)]:
        a = np.zeros(shape, "f")
        assert [x.shape for x in decomposed(all_of, a)] == [
            x.shape for x in jax.tree.leaves(jax.eval_shape(all_of, a))
        ]


def test_a_call_that_does_not_fit_is_a_warning_until_it_must_be_decomposed():
    module = build(
        [A], lambda a: sx.custom_call("lapack_dgetrf_ffi", result_types=[A], operands=[a])
    )
    assert [(d.severity, d.label) for d in sx.diagnose(module)] == [("warning", "arity")]
    with pytest.raises(sx.VerificationError, match=r"lapack_dgetrf_ffi \(arity\)"):
        sx.decompose(module)


def unique(fn):
    """Results that do not depend on the signs of vectors."""
    return lambda a: jax.tree.map(abs, fn(a))


ON_IREE = {
    "cholesky": lambda a: jnp.linalg.cholesky(a @ a.conj().mT + jnp.eye(4)),
    "lu": lax.linalg.lu,
    "qr": lambda a: tuple(jnp.linalg.qr(a)),
    "triangular solve": lambda a: lax.linalg.triangular_solve(a + 4 * jnp.eye(4), a),
    "tridiagonal solve": lambda a: lax.linalg.tridiagonal_solve(
        a[:, 0].at[:, 0].set(0), a[:, 1] + 4, a[:, 2].at[:, -1].set(0), a
    ),
    "eigh": unique(lambda a: tuple(jnp.linalg.eigh(a))),
    "svd": unique(lambda a: tuple(jnp.linalg.svd(a))),
    "reductions": lambda a: (*lax.linalg.hessenberg(a), *lax.linalg.tridiagonal(a)),
    "eig": lambda a: jnp.sort(abs(jnp.linalg.eigvals(a))),
}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("dtype", "shapes"), [(np.float32, None), (np.complex64, None), (np.float32, "b,4,4")]
)
@pytest.mark.parametrize("family", ON_IREE)
def test_on_iree(family, dtype, shapes):
    a = matrix((3, 4, 4), dtype)
    assert_close(
        decomposed(ON_IREE[family], a, shapes=shapes, engine="iree"),
        on_jax(ON_IREE[family], a),
        1000,
    )
