"""The flags that the opt tool has in common with `mlir-opt`."""

import re

import pytest

from stablehlo_ext.cli import opt

TWICE = """func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
  %a = stablehlo.add %x, %x : tensor<2xf32>
  %b = stablehlo.add %x, %x : tensor<2xf32>
  %r = stablehlo.multiply %a, %b : tensor<2xf32>
  return %r : tensor<2xf32>
}
"""


@pytest.mark.parametrize(
    "pipeline",
    [
        " builtin.module( func.func( cse ) )\n",
        "builtin.module (\n\tcanonicalize { top-down = true\n max-iterations=3 } ,\r\n cse\n)",
        "any(cse)",
    ],
)
def test_white_space_in_a_pipeline(run, pipeline):
    assert run(TWICE, "-p", pipeline) == run(TWICE, "--cse") != run(TWICE)


@pytest.mark.parametrize(
    "pipeline", ["cse", "builtin.module(cse))", "builtin.module(cse cse)", "func.func(cse)"]
)
def test_a_bad_pipeline_is_bad_usage(run, pipeline):
    assert run(TWICE, "-p", pipeline)[:2] == (2, "")


def test_a_pass_that_fails_silently_is_named(run):
    flags = ["-p", "builtin.module(cse,stablehlo-refine-shapes)"]
    status, _, errors = run("module {}", *flags)
    assert status == 1
    assert "in.mlir:1:1: error: the pass 'stablehlo-refine-shapes' failed" in errors
    assert run("module {}", *flags, "--verify-diagnostics")[0] == 1
    assert run("module {}", *flags, "--verify-diagnostics", "--like-upstream")[0] == 0


def test_dumps_and_timing_cover_passes_and_transforms(run):
    flags = "--mlir-print-ir-before-all", "--mlir-print-ir-after-all", "--mlir-timing"
    status, output, errors = run(TWICE, "--cse", "--decompose", *flags)
    assert (status, output) == run(TWICE, "--cse")[:2]
    dumps = errors.split("IR Dump ")[1:]
    assert [dump.count("stablehlo.add") for dump in dumps[:3]] == [2, 1, 1]
    assert dumps[-1].startswith("After decompose")
    names = re.findall(r"(?m)%\)  (\S+)$", errors)
    assert names == ["Parser", "cse", "decompose", "Output", "Rest", "Total"]


def test_dumps_and_timing_show_the_passes_of_a_transform(run):
    text = """func.func @main(%x: tensor<2x2xf32>) -> tensor<2x2xf32> {
      %y = stablehlo.dot %x, %x : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
      return %y : tensor<2x2xf32> }"""
    flags = "--mlir-print-ir-before-all", "--mlir-print-ir-after-all", "--mlir-timing"
    for step, indent in ("--decompose", "  "), ("--sx-decompose-deprecated", ""):
        errors = run(text, step, *flags)[2]
        dumps = {dump.partition(" //")[0]: dump for dump in errors.split("IR Dump ")[1:]}
        assert "stablehlo.dot " in dumps["Before sx-decompose-deprecated"]
        assert "stablehlo.dot_general" in dumps["After sx-decompose-deprecated"]
        assert f"%)  {indent}sx-decompose-deprecated\n" in errors


def test_each_listed_pass_is_taken_as_listed(run):
    lines = run("", "--list-passes")[1].splitlines()
    assert "--cse" in lines
    assert not any("aggressive-folder" in line for line in lines)
    [canonicalize] = [line for line in lines if line.startswith("--canonicalize=")]
    assert run(TWICE, canonicalize.replace("'", ""))[0] == 0


def test_no_implicit_module(run):
    status, output, _ = run(TWICE, "--no-implicit-module", "-p", "func.func(cse)")
    assert (status, output[:15], output.count("add")) == (0, "func.func @main", 1)
    assert run(f"module {{ {TWICE} }}", "--no-implicit-module")[1] == run(TWICE)[1]
    two = TWICE + TWICE.replace("main", "other")
    assert "needs a single top-level op, got 2" in run(two, "--no-implicit-module")[2]
    errors = run(TWICE, "--no-implicit-module", "-p", "builtin.module(cse)")[2]
    assert "a pipeline for builtin.module cannot run on func.func" in errors


def test_verify_each_takes_a_boolean(run):
    assert run(TWICE, "--cse", "--verify-each=false") == run(TWICE, "--cse", "--verify-each")
    assert run(TWICE, "--verify-each=sometimes")[0] == 2


def test_a_module_that_reads_back_otherwise_fails_the_round_trip(run, monkeypatch):
    assert run(TWICE, "--verify-roundtrip") == run(TWICE)
    monkeypatch.setattr(opt, "to_bytecode", lambda _: b"module {}")
    assert "does not survive bytecode" in run(TWICE, "--verify-roundtrip")[2]


@pytest.mark.parametrize(
    ("flag", "marker"),
    [
        ("--split-input-file=// CUT", "// CUT\n"),
        ("--split-input-file=#(*", "#(*\r\n"),
        ("--split-input-file", "// ----- // the second\n"),
        ("--split-input-file=true", "// -----\n"),
    ],
)
def test_split_markers(run, flag, marker):
    status, output, errors = run(TWICE + marker + TWICE + marker + "wrong", flag)
    assert (status, output.count("@main")) == (1, 2)
    assert "in.mlir:15:1: error" in errors


def test_casts_that_cancel_are_reconciled(run):
    text = """func.func @main(%x: i32) -> (i32, i64) {
      %a = builtin.unrealized_conversion_cast %x : i32 to i64
      %b = builtin.unrealized_conversion_cast %a : i64 to index
      %c = builtin.unrealized_conversion_cast %b : index to i32
      return %c, %a : i32, i64
    }"""
    output = run(text, "--reconcile-unrealized-casts")[1]
    assert output.count("unrealized") == 1
    assert "return %arg0, %0" in output
