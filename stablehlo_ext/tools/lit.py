"""Sets up a lit suite. A whole `lit.cfg.py` is:

from stablehlo_ext.tools.lit import configure
configure(config)
"""

from __future__ import annotations

import atexit
import importlib
import importlib.util
import os
import shlex
import shutil
import sys
import tempfile
from typing import Any

from stablehlo_ext import _bindings

__all__ = ["configure"]

_PASSED_ON = ("HOME", "PYTHONPATH", "JAX_PLATFORMS", _bindings.PROVIDER_VARIABLE)


def configure(config: Any) -> None:
    """Supplies `%PYTHON`, `FileCheck`, `not`, `stablehlo-opt` and `stablehlo-ext-opt`.

    Tests are `*.mlir` and `*.filecheck.py`. What `config` already sets is kept. `FileCheck` is
    LLVM's when that is on the PATH, and otherwise PyPI's `filecheck`.
    """
    if config.name == "<unnamed>":
        config.name = "stablehlo"
    if config.test_format is None:
        # lit's own shell is what supplies `not`.
        config.test_format = importlib.import_module("lit.formats").ShTest()
    config.suffixes = config.suffixes or [".mlir", ".filecheck.py"]
    if config.test_exec_root is None:
        config.test_exec_root = tempfile.mkdtemp(prefix="stablehlo-lit-")
        atexit.register(shutil.rmtree, config.test_exec_root, ignore_errors=True)
    for name in _PASSED_ON:
        if name in os.environ:
            config.environment.setdefault(name, os.environ[name])

    python = shlex.quote(sys.executable)
    commands = {
        _tool("stablehlo-(ext-)?opt"): f"{python} -m stablehlo_ext",
        _tool("FileCheck"): _file_check(config.environment.get("PATH"), python),
        "%PYTHON": python,
        # lit does not quote the test's path, which splits it at a space.
        r"(?<=\s)%s(?!\S)": '"%s"',
    }
    config.substitutions.extend(commands.items())


def _tool(name: str) -> str:
    """Matches a command, but not a part of a path or of a longer name."""
    return rf"(?<![\w./=%-]){name}(?![\w./-])"


def _file_check(path: str | None, python: str) -> str:
    found = shutil.which("FileCheck", path=path)
    if found is not None:
        return shlex.quote(found)
    if importlib.util.find_spec("filecheck") is None:
        raise ImportError("no FileCheck is on the PATH: install LLVM's, or `pip install filecheck`")
    return f"{python} -m filecheck"
