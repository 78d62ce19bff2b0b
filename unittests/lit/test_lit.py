import os
import shutil
import subprocess
import sys

import pytest

SUITE = {
    "lit.cfg.py": "from stablehlo_ext.tools.lit import configure\nconfigure(config)\n",
    "stablehlo-opt.mlir": "// RUN: stablehlo-opt %s | stablehlo-ext-opt | FileCheck %s\n// CHECK: module\n",
    "negated.mlir": "// RUN: not stablehlo-opt %s\nnonsense\n",
    "python.filecheck.py": "# RUN: %PYTHON %s | FileCheck %s\nprint(6 * 7)\n# CHECK: 42\n",
    "parts.mlir": """\
// RUN: split-file --leading-lines %s "%t" && stablehlo-translate --interpret "%t/sub/b.mlir" | count 1
// RUN: count 8 < "%t/sub/b.mlir"
// RUN: not count 1 < "%t/sub/b.mlir"
// RUN: %PYTHON -c "print('a count | count b')" | FileCheck "%t/a.txt"
//--- a.txt
CHECK: a count | count b
//--- sub/b.mlir
func.func @f() -> tensor<i1> { %c = stablehlo.constant dense<true> : tensor<i1> return %c : tensor<i1> }
""",
    "wrong.mlir": "// RUN: stablehlo-opt %s | FileCheck %s\n// CHECK: absent\n",
}


@pytest.fixture
def suite(tmp_path):
    folder = tmp_path / "my suite"
    folder.mkdir()
    for name, text in SUITE.items():
        (folder / name).write_text(text)
    return folder


def lit(folder, path):
    command = [sys.executable, "-c", "from lit.main import main; main()", "-a", folder]
    return subprocess.run(
        command, env={**os.environ, "PATH": str(path)}, capture_output=True, text=True
    ).stdout


def test_a_two_line_config_needs_nothing_on_the_path(suite, tmp_path):
    report = lit(suite, tmp_path)
    assert report.count("\nPASS: ") == 4, report
    assert "FAIL: stablehlo :: wrong.mlir" in report
    assert {path.name for path in suite.iterdir()} == set(SUITE)


@pytest.mark.parametrize("names", [["FileCheck-19", "FileCheck"], ["FileCheck-9", "FileCheck-19"]])
def test_a_file_check_on_the_path_comes_first(suite, tmp_path, names):
    for name in names:
        (tmp_path / name).symlink_to(sys.executable)
    assert f"| {tmp_path / names[-1]} " in lit(suite / "python.filecheck.py", tmp_path)


@pytest.mark.parametrize("like_upstream", [False, True])
def test_real_tools_come_first_unless_like_upstream(suite, tmp_path, like_upstream):
    names = ["stablehlo-translate", "count", "split-file"]
    for name in names:
        (tmp_path / name).symlink_to(shutil.which("true"))
    config = SUITE["lit.cfg.py"].replace("(config)", f"(config, {like_upstream=})")
    (suite / "lit.cfg.py").write_text(config)
    (suite / "all.mlir").write_text(
        f"// RUN: {' | '.join(names)} x | stablehlo-opt\n".replace(" |", " 1 |")
    )
    report = lit(suite / "all.mlir", tmp_path)
    assert [f"{tmp_path / name} " in report for name in names] == [not like_upstream] * 3
    assert ("--like-upstream" in report) == like_upstream


def test_the_pytest_plugin_follows_the_suites_own_settings(suite):
    for name in ("parts.mlir", "negated.mlir", "stablehlo-opt.mlir"):
        (suite / name).unlink()
    (suite / "known.mlir").write_text("// XFAIL: *\n// RUN: false\n")
    (suite / "elsewhere.mlir").write_text("// REQUIRES: tpu\n// RUN: false\n")
    (suite / "Inputs").mkdir()
    (suite / "Inputs" / "data.mlir").write_text("")
    (suite / "lit.cfg.py").write_text(SUITE["lit.cfg.py"] + "config.excludes = ['Inputs']\n")
    command = [sys.executable, "-m", "pytest", "-q", "-p", "stablehlo_ext.tools.pytest_plugin"]
    report = subprocess.run(command, cwd=suite, capture_output=True, text=True).stdout
    assert "1 failed, 1 passed, 1 skipped, 1 xfailed" in report
    assert "CHECK: absent" in report
