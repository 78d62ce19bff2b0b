import re
import shutil
import subprocess
import sys

import pytest
from support import EXPORT, ROOT, slow

import stablehlo_ext as sx


def run(script):
    done = subprocess.run([sys.executable, script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize(
    ("name", "line", "count"),
    [
        ("quickstart", "error: stablehlo.dynamic_top_k", 2),
        ("quickstart", "run without the kernel: [[0.2, 1.4]]", 1),
        ("cholesky_primitive", "equal to NumPy", 3),
        ("top_k_primitive", "equal to NumPy", 2),
        slow("run_on_iree", "equal to JAX", 3),
    ],
)
def test_example(name, line, count):
    assert run(ROOT / "examples" / f"{name}.py").count(line) == count


def test_the_tutorial_shows_the_files_of_the_example_extension():
    files = [
        path
        for path in (ROOT / "examples" / "rms_norm").rglob("*")
        if path.suffix in (".py", ".cc", ".toml", ".txt")
    ]
    text = "".join(path.read_text() for path in files)
    page = (ROOT / "docs" / "tutorial.md").read_text()
    blocks = re.findall(r"(?s)```(?:python|py|cpp|toml|cmake)\n(.*?)```", page)
    assert [block.split()[0] for block in blocks if block not in text] == ["decomposed"]


def test_the_saved_export_is_what_its_script_makes(tmp_path):
    run(shutil.copy(ROOT / "examples" / "make_export.py", tmp_path))
    arguments = [[1.0, 9.0, 3.0, 7.0]], [[0.0, 5.0]]
    for path in (EXPORT, tmp_path / EXPORT.name):
        assert sx.evaluate(sx.load(path), *arguments)[0].tolist() == [[3]]


@pytest.mark.slow
def test_the_real_model_runs_on_iree_at_two_shapes():
    assert run(ROOT / "examples" / "sentence_encoder.py").count("equal to JAX") == 2
