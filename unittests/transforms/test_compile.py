import concurrent.futures
import tracemalloc

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from differential import run_case
from support import assert_same_bits, build, run_python

import stablehlo_ext as sx
from stablehlo_ext.consumers.interpreter import run as interpreter
from stablehlo_ext.transforms.evaluate import MAX_PROGRAMS


def export(function, shape="n", dtype=np.float32, **options):
    spec = jax.ShapeDtypeStruct(jax.export.symbolic_shape(shape), dtype)
    return jax.export.export(jax.jit(function), **options)(spec)


def test_one_program_for_each_recent_shape():
    run = sx.compile(export(jnp.sum))
    run(np.ones(1, "f"))
    [first] = run._programs.values()
    assert run(np.float32([5]))[0] == 5
    assert list(run._programs.values()) == [first]
    for n in range(2, MAX_PROGRAMS + 2):
        assert run(np.ones(n, "f"))[0] == n
    assert len(run._programs) == MAX_PROGRAMS
    assert first not in run._programs.values()


@pytest.mark.parametrize("engine", ["interpreter", "xla"])
def test_calls_from_several_threads(engine):
    run = sx.compile(export(jnp.sum), engine=engine)
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda n: run(np.ones(n, "f"))[0], [1, 2] * 4)) == [1, 2] * 4


def test_a_lowered_function_takes_its_own_arguments():
    table, tree = np.arange(600, dtype="f"), {"a": np.float32(2), "unused": np.float32(0)}
    lowered = jax.jit(lambda tree: tree["a"] * table).lower(tree)
    assert_same_bits(sx.evaluate(lowered, tree)[0], 2 * table)


def test_entry_and_platform():
    module = sx.parse("""
        func.func @a(%x: tensor<?xi32>) -> tensor<?xi32> { return %x : tensor<?xi32> }
        func.func @b(%x: tensor<?xi32>) -> tensor<?xi32> {
          %y = stablehlo.negate %x : tensor<?xi32>
          return %y : tensor<?xi32>
        }""")
    assert [sx.evaluate(module, [1], entry=name)[0].tolist() for name in "ab"] == [[1], [-1]]
    with pytest.raises(ValueError, match="platform_index"):
        sx.evaluate(export(jnp.sum, platforms=["cpu", "cuda"]), [1], platform_index=2)


def test_the_interpreter_warns_of_much_work(monkeypatch):
    monkeypatch.setattr(interpreter, "MUCH_WORK", 100)
    with pytest.warns(RuntimeWarning, match='engine="xla"'):
        sx.evaluate(export(lambda x: x @ x, "n, n"), np.ones((6, 6), "f"))


def test_no_transform_reads_a_weight():
    weights = np.arange(2**21, dtype="f")
    module = sx.parse(export(lambda x: x[:, None] * weights))
    tracemalloc.start()
    try:
        static = sx.specialize(sx.decompose(sx.expand(module)), "f32[1]")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < weights.nbytes / 4
    assert_same_bits(sx.evaluate(static, [1], engine="xla")[0], weights[None])


@pytest.mark.slow
def test_one_iree_program_serves_every_size_and_checks_constraints():
    exported = export(lambda x: (x.reshape(-1, 2).max(1), x > 9), "2*n", np.uint8)
    run = sx.compile(exported, engine="iree", dynamic=True)
    for x in (np.uint8([1, 200]), np.uint8([255, 0, 3, 4])):
        largest, is_large = run(x)
        assert_same_bits(largest, x.reshape(-1, 2).max(1))
        assert_same_bits(is_large, x > 9)
    with pytest.raises(ValueError, match="Division had remainder"):
        run(np.uint8([1, 2, 3]))


def test_iree_names_a_call_that_it_lacks():
    module = build([], lambda: sx.custom_call("nowhere", result_types=[np.zeros(1)], operands=[]))
    with pytest.raises(ValueError, match="nowhere"):
        sx.evaluate(module, engine="iree")


@pytest.mark.parametrize("engine", ["interpreter", "xla"])
def test_ctrl_c_returns_control(engine):
    script = f"""
        import jax, signal
        forever = jax.jit(lambda x: jax.lax.while_loop(lambda x: x > 0, lambda x: abs(x), x))
        run = sx.compile(forever.lower(1.0), engine={engine!r})
        run(0)
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_REAL, 0.3)
        try:
            run(1)
        except KeyboardInterrupt:
            print(sx.evaluate(jax.jit(abs).lower(1.0), -2, engine={engine!r})[0])
    """
    assert run_python(script) == "2.0"


@pytest.mark.parametrize(
    ("name", "version", "start"),
    [("m.mlir", None, b"#loc"), ("m.bc", None, b"ML\xefR"), ("m", "1.0.0", b"ML\xefR")],
)
def test_save(tmp_path, name, version, start):
    sx.save(export(jnp.sum), tmp_path / name, target_version=version)
    saved = (tmp_path / name).read_bytes()
    assert saved.startswith(start)
    assert (b"StableHLO_v1.0.0" in saved) == (version is not None)
    assert sx.evaluate(sx.load(tmp_path / name), [1, 2])[0] == 3


def test_a_failed_save_leaves_the_file(tmp_path):
    (path := tmp_path / "m.bc").write_text("kept")
    with pytest.raises(ValueError, match="stablehlo.tan needs"):
        sx.save(export(jnp.tan), path, target_version="1.0.0")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["kept"]


@pytest.mark.slow
def test_what_iree_alone_gets_wrong():
    def function(x, y, angle, ones):
        return x**y, jnp.sin(angle), jnp.cos(angle), ones @ ones

    x, y = np.float32([[-3, -2, 0, -2], [3, 2, 0, 0.5]])
    given = x, y, np.float32([1e3, 1e5, 1e8, 1e30]), np.ones(5000, "f2")
    power, sine, cosine, dot = sx.evaluate(jax.jit(function).lower(*given), *given, engine="iree")
    np.testing.assert_allclose(power, [-27, 4, 1, np.nan], 1e-6)
    np.testing.assert_allclose(sine, np.sin(given[2].astype(float)), atol=1e-6)
    np.testing.assert_allclose(cosine, np.cos(given[2].astype(float)), atol=1e-6)
    assert dot == 5000


@pytest.mark.slow
@pytest.mark.parametrize(("name", "dtype"), [("top_k", "i4"), ("atan2", "f4"), ("cbrt", "f4")])
def test_iree_agrees_with_jax_on_ties_and_extremes(name, dtype):
    assert {run_case(seed, name, np.dtype(dtype), "iree") for seed in (0, 1)} == {"same"}
