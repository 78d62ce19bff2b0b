"""Makes each test of a lit suite a pytest test: `pytest -p stablehlo_ext.lit.pytest_plugin`.

The real lit finds the tests and runs them, so a suite's suffixes, excludes and formats apply.
"""

from __future__ import annotations

import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any

import pytest

_CONFIG = "lit.cfg.py"
# Maps each suite's folder to its tests, and each test's real path to the path that lit takes.
_SUITES = pytest.StashKey[dict[Path, dict[Path, Path]]]()


def _lit(*words: str | Path) -> subprocess.CompletedProcess[str]:
    command = [sys.executable, "-c", "from lit.main import main; main()", *words]
    return subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace"
    )


def _discover(folder: Path) -> dict[Path, Path]:
    """Asks lit for the tests of the suite in `folder`."""
    shown = _lit("--show-suites", "--show-tests", folder)
    if shown.returncode != 0 and "did not discover any tests" not in shown.stderr:
        raise pytest.Collector.CollectError(f"lit cannot read {folder / _CONFIG}:\n{shown.stderr}")
    roots = re.findall(r"^ +Source Root: (.*)$", shown.stdout, re.MULTILINE)
    names = re.findall(r"^  .*? :: (.*)$", shown.stdout, re.MULTILINE)
    return {Path(root, name).resolve(): folder / name for root in roots for name in names}


@pytest.hookimpl(wrapper=True)
def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> Generator[None, Any, Any]:
    """Collects `file_path` as a lit test if the nearest `lit.cfg.py` above it selects it."""
    others = yield
    folder = next((f for f in file_path.parents if (f / _CONFIG).is_file()), None)
    if folder is None:
        return others
    suites = parent.config.stash.setdefault(_SUITES, {})
    if folder not in suites:
        suites[folder] = _discover(folder)
    if (lit_path := suites[folder].get(file_path.resolve())) is None:
        return others
    # pytest must not also import a `*.filecheck.py`.
    return [LitFile.from_parent(parent, path=file_path, lit_path=lit_path)]


class LitFile(pytest.File):
    def __init__(self, *, lit_path: Path, **options: Any) -> None:
        super().__init__(**options)
        self.lit_path = lit_path

    def collect(self) -> Iterator[pytest.Item]:
        yield LitTest.from_parent(self, name="lit")


class LitTest(pytest.Item):
    parent: LitFile

    def runtest(self) -> None:
        with tempfile.TemporaryDirectory() as folder:
            report = Path(folder, "report.json")
            done = _lit("-j1", "-o", report, self.parent.lit_path)
            tests = json.loads(report.read_text())["tests"] if report.exists() else []
        if len(tests) != 1:
            pytest.fail(done.stdout + done.stderr, pytrace=False)
        code, output = tests[0]["code"], tests[0].get("output", "")
        if code == "UNSUPPORTED":
            pytest.skip(output or "lit: unsupported")
        if code == "XFAIL":
            pytest.xfail("lit: XFAIL")
        if code not in ("PASS", "FLAKYPASS"):
            pytest.fail(f"{code}: {self.path}\n{output}", pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.path.name
