"""A check must see a difference of one step, in every element type and on every engine."""

import numpy as np
import pytest
from support import DTYPES, slow

import stablehlo_ext as sx
from stablehlo_ext.cli import translate
from stablehlo_ext.types.dtypes import element_info

RUNNABLE = [d for d in DTYPES if element_info(d).hlo not in (None, "u1")]


def interpret(tmp_path, capfd, lines, *flags):
    (path := tmp_path / "in.mlir").write_text(
        "func.func @main() {\n" + "\n".join(lines) + "\nreturn }"
    )
    return translate.main([str(path), "--interpret", *flags]), capfd.readouterr().err


def neighbours(dtype):
    x = np.ones(2, dtype)
    bits = x.view(np.uint8).copy()
    bits[x.itemsize] ^= 1
    with sx.module():
        return [str(sx.dense(array)) for array in (x, bits.view(dtype))]


@pytest.mark.parametrize("dtype", RUNNABLE, ids=str)
def test_the_smallest_difference_is_seen(tmp_path, capfd, dtype):
    x, y = neighbours(dtype)
    type = x.rpartition(" : ")[2]
    lines = [f"%x = stablehlo.constant {x}", f"%y = stablehlo.constant {y}"]
    lines += [f"check.expect_eq_const %x, {x}", f"check.expect_eq_const %x, {y}"]
    if is_float := element_info(dtype).kind in "fc":
        lines += [
            f"check.expect_close %x, %y, max_ulp_difference = {n} : {type}, {type}" for n in (1, 0)
        ]
    status, errors = interpret(tmp_path, capfd, lines)
    failed = [line.split(":")[1] for line in errors.splitlines() if "failed at index [1]" in line]
    assert (status, failed) == (1, ["5", "7"] if is_float else ["5"]), errors


@pytest.mark.parametrize("engine", ["interpreter", "xla", slow("iree")])
def test_each_engine_runs_the_checks(tmp_path, capfd, engine):
    lines = [
        "%x = stablehlo.constant dense<[4.0, 9.0]> : tensor<2xf32>",
        "%y = stablehlo.sqrt %x : tensor<2xf32>",
        "%none = stablehlo.slice %y [0:0] : (tensor<2xf32>) -> tensor<0xf32>",
        "check.expect_eq %none, %none : tensor<0xf32>",
        "check.expect_almost_eq_const %y, dense<[2.0, 3.0]> : tensor<2xf32>",
    ]
    assert interpret(tmp_path, capfd, lines, f"--engine={engine}") == (0, "")
    lines[-1] = lines[-1].replace("3.0", "3.5")
    status, errors = interpret(tmp_path, capfd, lines, f"--engine={engine}")
    assert status == 1
    assert "in.mlir:6:1: error: check.expect_almost_eq_const failed at index [1]" in errors
