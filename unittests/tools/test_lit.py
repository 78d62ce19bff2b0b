import os
import subprocess
import sys

import pytest

SUITE = {
    "lit.cfg.py": "from stablehlo_ext.tools.lit import configure\nconfigure(config)\n",
    "stablehlo-opt.mlir": "// RUN: stablehlo-opt %s | stablehlo-ext-opt | FileCheck %s\n// CHECK: module\n",
    "negated.mlir": "// RUN: not stablehlo-opt %s\nnonsense\n",
    "python.filecheck.py": "# RUN: %PYTHON %s | FileCheck %s\nprint(6 * 7)\n# CHECK: 42\n",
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
    assert report.count("\nPASS: ") == 3, report
    assert "FAIL: stablehlo :: wrong.mlir" in report
    assert {path.name for path in suite.iterdir()} == set(SUITE)


def test_a_file_check_on_the_path_comes_first(suite, tmp_path):
    theirs = tmp_path / "FileCheck"
    theirs.symlink_to(sys.executable)
    assert f"| {theirs} " in lit(suite / "python.filecheck.py", tmp_path)
