"""`compile`'s flags, the binary that it saves, and the failures of IREE's compiler."""

import importlib.util
import platform

import numpy as np
import pytest
from support import build

import stablehlo_ext as sx
from stablehlo_ext.consumers.built_in import ENGINES
from stablehlo_ext.consumers.iree.compiler import compile_to_binary
from stablehlo_ext.core.context import entered

needs_iree = pytest.mark.skipif(not importlib.util.find_spec("iree"), reason="needs IREE")
X = np.float32([1, 2, 3])


def doubling(size=3):
    return build([sx.ShapedArray([size], np.float32)], lambda x: sx.stablehlo.add(x, x))


def test_a_flag_replaces_ours_of_the_same_name():
    ours = ENGINES["iree"].flags
    changed = ENGINES["iree"]._with_flags(["-iree-llvmcpu-target-cpu=generic", "--more"])
    assert changed.flags == (*ours[1:], "-iree-llvmcpu-target-cpu=generic", "--more")
    assert ENGINES["iree"].flags == ours


@pytest.mark.parametrize(
    ("engine", "flags", "complaint"),
    [
        ("xla", ["--a"], "the engine 'xla' takes none"),
        ("iree", "--a", "flags must be a sequence"),
        ("iree", [1], "each flag must be of type str"),
        ("iree", ["model.mlir"], "must have the form --name"),
    ],
)
def test_wrong_flags(engine, flags, complaint):
    with pytest.raises((TypeError, ValueError), match=complaint):
        sx.compile(doubling(), engine=engine, flags=flags)


@pytest.mark.parametrize(
    ("engine", "complaint"),
    [("interpreter", 'no binary to save; use engine="iree"'), ("iree", "specialize.*dynamic=True")],
)
def test_what_cannot_be_saved(engine, complaint, tmp_path):
    with pytest.raises(ValueError, match=complaint):
        sx.compile(doubling(None), engine=engine).save(tmp_path / "model.vmfb")
    assert not list(tmp_path.iterdir())


@needs_iree
def test_a_failed_compilation_names_the_flag_and_keeps_the_file(tmp_path):
    (path := tmp_path / "model.vmfb").write_bytes(b"old")
    with pytest.raises(ValueError, match="Unknown command line argument '--no-such-flag'"):
        sx.compile(doubling(), engine="iree", flags=["--no-such-flag"]).save(path)
    assert path.read_bytes() == b"old"


@needs_iree
@pytest.mark.slow
@pytest.mark.parametrize("size", [3, None])
def test_the_saved_binary_is_the_one_that_runs(size, tmp_path):
    import iree.runtime

    flags = ["--iree-llvmcpu-target-cpu=generic"] if size else []
    run = sx.compile(doubling(size), engine="iree", dynamic=not size, flags=flags)
    run.save(path := tmp_path / "model.vmfb")
    assert run(X)[0].tolist() == [2, 4, 6]
    [program] = run._programs.values()
    assert path.read_bytes() == program.binary
    shipped = iree.runtime.load_vm_flatbuffer(path.read_bytes(), driver="local-sync")
    assert shipped.main(X).to_host().tolist() == [2, 4, 6]


@needs_iree
@pytest.mark.slow
def test_a_binary_for_another_machine_is_saved_and_not_run(tmp_path):
    other = "aarch64" if platform.machine() == "x86_64" else "x86_64"
    flags = [f"--iree-llvmcpu-target-triple={other}-linux-gnu", "--iree-llvmcpu-target-cpu=generic"]
    run = sx.compile(doubling(), engine="iree", flags=flags)
    run.save(path := tmp_path / "model.vmfb")
    assert path.stat().st_size > 1000
    with pytest.raises(ValueError, match="IREE cannot run the module"):
        run(X)


@needs_iree
@pytest.mark.slow
def test_a_crash_is_reported_with_its_pass():
    module = sx.parse("""
    func.func @main(%x: tensor<f32>, %limit: tensor<f32>) -> tensor<f32> {
      %r:2 = stablehlo.while(%a = %x, %b = %limit) : tensor<f32>, tensor<f32>
      cond {
        %more = stablehlo.compare LT, %a, %limit : (tensor<f32>, tensor<f32>) -> tensor<i1>
        stablehlo.return %more : tensor<i1>
      } do {
        %sum = stablehlo.add %a, %b : tensor<f32>
        stablehlo.return %sum, %sum : tensor<f32>, tensor<f32>
      }
      return %r#0 : tensor<f32>
    }""")
    crash = r"crashed with signal 11 \(.*\) in the pass RefineUsagePass"
    with entered(module.context), pytest.raises(ValueError, match=crash):
        compile_to_binary(module, ENGINES["iree"].flags)
