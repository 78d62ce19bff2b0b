import os
import pty
import subprocess
import sys

import hypothesis
import hypothesis.strategies as st
import numpy as np
import pytest
from support import EXPORT

import stablehlo_ext as sx
from stablehlo_ext.cli.verify_diagnostics import check_expectations
from stablehlo_ext.core.origin import Source

COMMAND = [sys.executable, "-m", "stablehlo_ext"]
GOOD = "func.func @main() {\n  return\n}\n"
BAD = """\
func.func @main(%x: tensor<4xf32>, %k: tensor<i32>) {
  // COMMENT
  %r:2 = stablehlo.custom_call @stablehlo.dynamic_top_k(%x, %k) : (tensor<4xf32>, tensor<i32>) -> (tensor<?xf32>, tensor<?xi64>)
  return
}
"""


@pytest.mark.parametrize(
    ("comment", "complaint"),
    [
        ("expected-error@+1 {{(O2)}}", None),
        ("expected-error @below{{(O2)}}  ", None),
        ("expected-error-re @+1 {{top_k ({{[A-Z][0-9]{1}}})}}", None),
        ("expected-error-re @+1 {{top_k {{[[:punct:]][[:print:]]+}}indices}}", None),
        ("nothing", "in.mlir:4:10: error: unexpected error: stablehlo.dynamic_top_k (O2)"),
        (
            "expected-error @+2 {{(O2)}}",
            'in.mlir:3:6: error: expected error "(O2)" was not produced',
        ),
        ("expected-error @+1 {{O.}}", 'expected error "O." was not produced'),
        ("expected-remark @+1 {{(O2)}}", "wrong severity"),
        ("expected-error-re @+1 {{{{(}}}}", "invalid regular expression"),
        ("expected-error @next {{(O2)}}", "malformed"),
    ],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_verify_diagnostics(run, comment, complaint, newline):
    text = ("// -----\n" + BAD.replace("COMMENT", comment)).replace("\n", newline)
    status, _, errors = run(text, "-split-input-file", "-verify-diagnostics")
    assert status == (complaint is not None)
    assert complaint in errors if complaint else errors == ""


def test_one_diagnostic_meets_one_expectation(run):
    text = "// expected-error@+2 {{custom}}\n// expected-error@+1 {{unknown}}\nbad"
    assert '"unknown" was not produced' in run(text, "--verify-diagnostics")[2]


def test_a_location_with_only_a_name_is_shown(run):
    assert run(BAD.replace("xi64>)", 'xi64>) loc("router")'))[2].startswith('loc("router"): error')


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_marker_splits_with_any_line_ending(run, newline):
    status, output, _ = run(f"{GOOD}// ----- \n{GOOD}".replace("\n", newline), "--split-input-file")
    assert (status, output.count("@main"), output.count("// -----")) == (0, 2, 1)


def test_chunks_do_not_share_resources(run):
    chunk = """
        %0 = stablehlo.constant dense_resource<b> : tensor<1xi8>
        {-# dialect_resources: {builtin: {b: "0x0100000007"}} #-}
    """
    assert run(f"{chunk}// -----\n{chunk}", "--split-input-file")[1].count("dense_resource<b>") == 2


def test_an_artifact_stays_vhlo_for_a_vhlo_pass(run):
    assert "vhlo.func_v1" in run(sx.serialize(sx.parse(GOOD)), "--vhlo-to-version=target=1.0.0")[1]


def test_output_that_is_cut_short_is_an_error(tmp_path):
    script = 'ulimit -f 1; PYTHONUNBUFFERED=1 "$@" > out'
    done = subprocess.run(
        ["sh", "-c", script, "sh", *COMMAND, EXPORT], cwd=tmp_path, capture_output=True
    )
    assert (done.returncode, b"cannot write" in done.stderr) == (1, True)


def test_a_warning_is_one_line_under_the_name_of_the_command(run):
    status, output, errors = run(GOOD, "--decompose", "--keep=stablehlo.ftt")
    assert (status, "@main" in output) == (0, True)
    assert errors == (
        "stablehlo-ext-opt: warning: keep: there is no op stablehlo.ftt; "
        "did you mean stablehlo.fft?\n"
    )


def test_only_expected(run):
    assert run(BAD, "--verify-diagnostics=only-expected")[0] == 0


PIECES = "expected-error expected-note -re @ + - 1 99999999999 above below unknown {{ }} ( [ \\ *".split()


@hypothesis.given(
    st.lists(st.sampled_from([*PIECES, " ", "\n"]) | st.text(max_size=2), max_size=14)
)
def test_any_comment_gives_only_diagnostics_with_a_place(pieces):
    found = check_expectations(
        [], Source("f", ("expected-error" + "".join(pieces)).encode()), sx.ir.Context()
    )
    assert all(d.place.filename == "f" and d.render() for d in found)


def test_one_bad_chunk_does_not_stop_the_others(run):
    status, output, errors = run(f"{GOOD}// -----\n{BAD}// -----\n{GOOD}", "--split-input-file")
    assert (status, output.count("@main"), output.count("// -----")) == (1, 2, 2)
    place, line, caret = errors.splitlines()
    assert place.startswith("in.mlir:7:10: error: stablehlo.dynamic_top_k (O2)")
    assert (line, caret) == (BAD.splitlines()[2], " " * 9 + "^")


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--split-input-fil"], "did you mean --split-input-file"),
        (["--stablehlo-legalize-to-tosa"], "lack the pass"),
        (["--pass-pipeline=builtin.module(nope)"], "lack the pass 'nope'"),
        (["--pass-pipeline", "cse"], "builtin.module(...)"),
        (["--cse=a=1"], "bad options for --cse"),
        (["--cse),canonicalize("], "unknown flag"),
        (["--target-version=7"], "--target-version must be from"),
        (["--emit-bytecode", "--summary"], "not allowed"),
        (["--platform-index=0"], "needs --specialize"),
        (["--mlir-elide-elementsattrs-if-larger=-1"], "from 0 up"),
        (["-o"], "needs a value"),
        (["second.mlir"], "second.mlir"),
    ],
)
def test_bad_usage(run, flags, cause):
    status, output, errors = run(GOOD, *flags)
    assert (status, output) == (2, "")
    assert cause in errors


def test_help_and_version(run):
    assert "examples:" in run(GOOD, "-help")[1]
    assert sx.stablehlo.get_current_version() in run(GOOD, "--version")[1]


def test_unregistered_dialects(run):
    text = '"my.op"() : () -> ()'
    assert [run(text)[0], run(text, "-allow-unregistered-dialect")[0]] == [1, 0]


def test_steps_run_in_the_order_given(run):
    expand, vhlo = "--expand", "--stablehlo-legalize-to-vhlo"
    assert "vhlo.sort" in run(EXPORT.read_bytes(), expand, vhlo)[1]
    assert "dynamic_top_k" in run(EXPORT.read_bytes(), vhlo, expand)[1]


def test_summary(run):
    lines = run(EXPORT.read_bytes(), "--summary")[1].splitlines()
    assert lines[0] == "entry: @main(tensor<?x?xf32>, tensor<?x?xf32>) -> tensor<?x1xi32>"
    assert (
        lines[lines.index("first places:") - 1].split()
        == "@stablehlo.dynamic_top_k 1 removed by --specialize or --expand or --decompose".split()
    )


@pytest.mark.parametrize(
    ("content", "flags"),
    [
        (BAD, []),
        ("HloModule m", []),
        (f"{GOOD}// -----\n{BAD}", ["--split-input-file"]),
        (f"{GOOD}// -----\n{GOOD}", ["--split-input-file", "--emit-bytecode"]),
        (GOOD, ["--specialize=f32[]"]),
    ],
)
def test_a_failure_leaves_the_output_untouched(run, tmp_path, content, flags):
    status, _, errors = run(content, "-o", "in.mlir", *flags)
    assert (status, errors.count("error:")) == (1, 1)
    assert [path.read_text() for path in tmp_path.iterdir()] == [content]


def test_writing_in_place_keeps_links_and_modes(run, tmp_path):
    target = tmp_path / "target"
    target.touch(0o640)
    (tmp_path / "in.mlir").symlink_to(target)
    assert run(GOOD, "-o=in.mlir")[0] == 0
    assert (tmp_path / "in.mlir").is_symlink()
    assert (target.read_text().startswith("module {"), target.stat().st_mode & 0o777) == (
        True,
        0o640,
    )
    for path in ("absent/out", "absent/"):
        assert f"cannot write {path}" in run(GOOD, "-o", path)[2]


def test_a_terminal_gets_colour_and_no_binary():
    def on_terminal(*flags):
        reader, terminal = pty.openpty()
        environment = {**os.environ, "TERM": "xterm", "NO_COLOR": ""}
        subprocess.run(
            [*COMMAND, *flags],
            input=BAD.encode(),
            stdout=terminal,
            stderr=terminal,
            env=environment,
        )
        shown = os.read(reader, 4096)
        os.close(reader), os.close(terminal)
        return shown

    assert on_terminal().startswith(b"\x1b[1m<stdin>:3:10:")
    assert b"not written to a terminal" in on_terminal("--emit-bytecode")


def test_a_closed_pipe_ends_quietly():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*COMMAND, EXPORT], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, b"")


TWICE = """import stablehlo_ext as sx
print("loading")
class Twice(sx.Kernel):
    target = "twice"
    x = sx.Operand(type="f32[n]")
    y = sx.Result(type="f32[n]")
    def decompose(self):
        return 2 * sx.Tensor(self.x)
"""
CALLS = """func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> {
  %y = stablehlo.custom_call @twice(%x) : (tensor<?xf32>) -> tensor<?xf32>
  %z = stablehlo.custom_call @thrice(%y) : (tensor<?xf32>) -> tensor<?xf32>
  return %z : tensor<?xf32>
}"""


def test_load_is_repeatable_and_reaches_every_step(run, tmp_path):
    (tmp_path / "a.py").write_text(TWICE)
    (tmp_path / "b.py").write_text(TWICE.replace("twice", "thrice").replace("2 *", "3 *"))
    load = "--load=a.py", "-load", "b.py"
    assert sx.evaluate(sx.parse(run(CALLS, *load, "--decompose")[1]), [1])[0].tolist() == [6]
    kept = run(CALLS, *load, "--specialize=f32[3]", "--decompose", "--keep=other,@thrice")[1]
    assert ("@twice" in kept, "@thrice" in kept, "?" in kept) == (False, True, False)
    assert run(CALLS, *load, "--summary")[1].count("removed by --decompose") == 2


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (
            TWICE.replace('Result(type="f32[n]', 'Result(type="f32[m + 1]'),
            "a.py:3: ValueError: Twice.y",
        ),
        ("def f(:", "SyntaxError"),
        ("raise SystemExit(0)", "a.py:1: SystemExit"),
        ("import stablehlo_ext", "declares no call"),
    ],
)
def test_a_bad_file_of_declarations(run, tmp_path, source, cause):
    (tmp_path / "a.py").write_text(source)
    status, output, errors = run(GOOD, "--load=a.py")
    assert (status, output, cause in errors, "Traceback" in errors) == (1, "", True, False)


def test_evaluate_reads_and_writes_npz(run, tmp_path):
    text = """func.func @f(%a: tensor<?xi32>, %b: tensor<?xi32>) -> tensor<?xi32> {
      %r = stablehlo.subtract %a, %b : tensor<?xi32>
      return %r : tensor<?xi32>
    }"""
    np.savez(tmp_path / "in.npz", np.int32([5, 5]), b=np.int32([1, 2]))
    assert run(text, "--evaluate=in.npz", "--entry=f", "-o", "out.npz")[0] == 0
    with np.load(tmp_path / "out.npz") as results:
        assert [x.tolist() for x in results.values()] == [[4, 3]]
    np.savez(tmp_path / "in.npz", ["a"], ["b"])
    status, _, errors = run(text, "--evaluate=in.npz")
    assert (status, "argument 0" in errors) == (1, True)


def test_a_narrow_float_goes_through_npz_as_bytes(run, tmp_path):
    text = (
        "func.func @main(%x: tensor<1xf8E5M2>) -> tensor<1xf8E5M2> { return %x : tensor<1xf8E5M2> }"
    )
    np.savez(tmp_path / "in.npz", np.uint8([60]).view("V1"))
    assert run(text, "--evaluate=in.npz", "-o", "out.npz")[0] == 0
    with np.load(tmp_path / "out.npz") as results:
        assert results["arr_0"].tobytes() == bytes([60])


def test_a_file_with_cr_line_ends_splits(run):
    status, output, _ = run(f"{GOOD}// -----\n{GOOD}".replace("\n", "\r"), "--split-input-file")
    assert (status, output.count("@main")) == (0, 2)


def test_a_run_that_prints_nothing_keeps_the_output(run, tmp_path):
    (tmp_path / "out").write_text("kept")
    assert (
        run("// expected-error @below {{nonsense}}\nnonsense", "--verify-diagnostics", "-o", "out")[
            0
        ]
        == 0
    )
    assert (tmp_path / "out").read_text() == "kept"


def test_control_characters_stay_off_the_terminal(run):
    text = 'func.func @main() { stablehlo.custom_call @"a\\1B[2J"() : () -> ()\n return }'
    status, output, _ = run(text, "--summary")
    assert (status, "[2J" in output, "\x1b" in output) == (0, True, False)


def test_mhlo_is_printed_as_it_came_until_a_step_needs_stablehlo(run):
    text = "func.func @main(%x: tensor<f32>) -> tensor<f32> { %r = mhlo.abs %x : tensor<f32>\n return %r : tensor<f32> }"
    assert "mhlo.abs" in run(text)[1]
    assert "stablehlo.abs" in run(text, "--specialize=float32[]")[1]
