"""Checks that files written under one jaxlib give the same results under another.

CI runs `across_versions.py write FOLDER` under the oldest jaxlib, and then
`across_versions.py read FOLDER` under the newest.
"""

import re
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import jaxlib
import numpy as np
from jax import lax

import stablehlo_ext as sx
from stablehlo_ext.cli import opt

X = np.random.default_rng(0).normal(size=(4, 4)).astype("f")
MANUAL = Path(__file__).resolve().parents[2] / "docs" / "files.md"
FORMATS = ("saved.bin", "emitted.bin", "saved.mlir", "artifact.bin", "converted.bin")
PROGRAMS = {
    "products": lambda x: [x @ x, lax.conv(x[None, None], x[None, None, :2], (1, 1), "SAME")],
    "indexing": lambda x: [x.at[jnp.argsort(x[0])].add(1)[jnp.argmax(x, 0)], jnp.cumsum(x, 1)],
    "control": lambda x: lax.scan(lambda c, r: (lax.cond(r[0] > 0, jnp.exp, abs, c), c), x[0], x),
    "constants": lambda x: [jnp.where(X.T > 0, x, 1), x * (X + 1j), x + X.astype(jnp.bfloat16)],
    "calls": lambda x: [jnp.linalg.inv(x), lax.composite(jnp.sin, "acme.sin")(x)],
    "chlo": lambda x: [*lax.top_k(x, 2), lax.erf(x), jnp.arcsinh(x)],
}
SHARDED = """
sdy.mesh @mesh = <["a"=2]>
func.func @main(%x: tensor<4x4xf32> {sdy.sharding = #sdy.sharding<@mesh, [{"a"}, {}]>})
    -> tensor<2x4xf32> {
  %y = sdy.sharding_constraint %x <@mesh, [{"a"}, {?}]> : tensor<4x4xf32>
  %z = sdy.manual_computation(%y) in_shardings=[<@mesh, [{"a"}, {}]>]
      out_shardings=[<@mesh, [{}, {}]>] manual_axes={"a"} (%part: tensor<2x4xf32>) {
    %sum = "stablehlo.all_reduce"(%part) ({
    ^bb0(%a: tensor<f32>, %b: tensor<f32>):
      %c = stablehlo.add %a, %b : tensor<f32>
      stablehlo.return %c : tensor<f32>
    }) {channel_handle = #stablehlo.channel_handle<handle = 1, type = 1>, use_global_device_ids,
        replica_groups = dense<[[0, 1]]> : tensor<1x2xi64>} : (tensor<2x4xf32>) -> tensor<2x4xf32>
    sdy.return %sum : tensor<2x4xf32>
  } : (tensor<4x4xf32>) -> tensor<2x4xf32>
  return %z : tensor<2x4xf32>
}"""


def module_of(name):
    return sx.parse(SHARDED if name == "sharded" else jax.jit(PROGRAMS[name]).lower(X))


def expected_results(name):
    return [X[:2] + X[2:]] if name == "sharded" else PROGRAMS[name](jnp.asarray(X))


def convert_as_documented(old, new):
    [arguments] = re.findall(r"^stablehlo-ext-opt (old\.bin .*)$", MANUAL.read_text(), re.MULTILINE)
    paths = {"old.bin": str(old), "new.bin": str(new)}
    assert opt.main([paths.get(word, word) for word in arguments.split()]) == 0


def write(folder):
    folder.mkdir(exist_ok=True)
    (folder / "jaxlib").write_text(jaxlib.__version__)
    for name in [*PROGRAMS, "sharded"]:
        module, positional = module_of(name), folder / f"{name}.positional.bin"
        sx.save(module, folder / f"{name}.saved.bin")
        sx.save(module, folder / f"{name}.saved.mlir")
        sx.save(module, folder / f"{name}.artifact.bin", target_version="current")
        # MLIR's default, which earlier releases of `save` used, stores attributes by position.
        with open(positional, "wb") as file:
            module.operation.write_bytecode(file)
        emitted = folder / f"{name}.emitted.bin"
        assert opt.main([str(positional), "--emit-bytecode", "-o", str(emitted)]) == 0
        convert_as_documented(positional, folder / f"{name}.converted.bin")


def read(folder):
    assert (folder / "jaxlib").read_text() != jaxlib.__version__, "one jaxlib proves nothing"
    needed_conversion = 0
    for name in [*PROGRAMS, "sharded"]:
        expected = expected_results(name)
        for suffix in (*FORMATS, "positional.bin"):
            path = folder / f"{name}.{suffix}"
            try:
                module = sx.load(path)
            except sx.ParseError as error:
                if suffix in FORMATS or not re.search(r"MLIR\d+.*stablehlo-ext-opt", str(error)):
                    raise
                needed_conversion += 1
                continue
            for got, wanted in zip(sx.evaluate(module, X), expected, strict=True):
                np.testing.assert_allclose(got, wanted, rtol=1e-4, atol=1e-5, err_msg=path.name)
    assert needed_conversion, "every positional file opened, so no conversion was put to the test"
    print(f"all files give their results; {needed_conversion} needed the conversion")


if __name__ == "__main__":
    {"write": write, "read": read}[sys.argv[1]](Path(sys.argv[2]))
