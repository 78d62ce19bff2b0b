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
from pathlib import Path
from typing import Any

from stablehlo_ext import _bindings

__all__ = ["configure"]

# lit puts `%dbg(RUN: at line 1)` before each command line.
_COMMAND_START = r"(?:^|(?<=[0-9]\))|(?<=[|;])|(?<=&&|%\{)|(?<=\snot)(?=\s))\s*"
_OUTSIDE_QUOTES = r"""(?:[^"']|"[^"]*"|'[^']*')*$"""
_PASSED_ON = ("HOME", "PYTHONPATH", "JAX_PLATFORMS", _bindings.PROVIDER_VARIABLE)


def configure(config: Any, *, like_upstream: bool = False) -> None:
    """Supplies the commands of a StableHLO suite. What `config` already sets is kept.

    Tests are `*.mlir` and `*.filecheck.py`. They get `%PYTHON`, `not`, `FileCheck`, `count`,
    `split-file`, and our two tools, also as `stablehlo-opt` and `stablehlo-translate`. `FileCheck`
    is LLVM's when that is on the PATH, and otherwise PyPI's `filecheck`. A real `count`,
    `split-file` or `stablehlo-translate` on the PATH comes first, unless `like_upstream` is set,
    which also gives `stablehlo-opt` the flag `--like-upstream`.
    """
    if config.name == "<unnamed>":
        config.name = "stablehlo"
    if config.test_format is None:
        # lit's own shell is what supplies `not`.
        config.test_format = importlib.import_module("stablehlo_ext.tools.lit_format").ShellTest()
    config.suffixes = config.suffixes or [".mlir", ".filecheck.py"]
    if config.test_exec_root is None:
        config.test_exec_root = tempfile.mkdtemp(prefix="stablehlo-lit-")
        atexit.register(shutil.rmtree, config.test_exec_root, ignore_errors=True)
    for name in _PASSED_ON:
        if name in os.environ:
            config.environment.setdefault(name, os.environ[name])

    path, python = config.environment.get("PATH", os.defpath), shlex.quote(sys.executable)
    opt, translate = f"{python} -m stablehlo_ext", f"{python} -m stablehlo_ext.tools.translate"
    script = f"{python} -P {shlex.quote(str(Path(__file__).with_name('lit_commands.py')))}"

    def real(name: str) -> str | None:
        return None if like_upstream else _find(name, path)

    commands = {
        _tool("stablehlo-ext-opt"): opt,
        _tool("stablehlo-opt"): opt + " --like-upstream" * like_upstream,
        _tool("stablehlo-ext-translate"): translate,
        _tool("stablehlo-translate"): real("stablehlo-translate") or translate,
        _tool("FileCheck"): _find("FileCheck", path) or _pypis_file_check(python),
        "%PYTHON": python,
        # lit does not quote the test's path, which splits it at a space.
        r"(?<=\s)%s(?!\S)": '"%s"',
    }
    for name in ("count", "split-file"):
        # They are ordinary words too, so they count only where a command can start.
        commands[rf"{_COMMAND_START}{name}(?=\s{_OUTSIDE_QUOTES})"] = " " + (
            real(name) or f"{script} {name}"
        )
    config.substitutions.extend(commands.items())


def _tool(name: str) -> str:
    """Matches a command, but not a part of a path or of a longer name."""
    return rf"(?<![\w./=%-]){name}(?![\w./-])"


def _find(name: str, path: str) -> str | None:
    """The command, or else the newest of those that Debian names like `FileCheck-19`."""
    files = [
        file.name for folder in path.split(os.pathsep) for file in Path(folder).glob(f"{name}-*")
    ]
    versions = [int(v) for file in files if (v := file.removeprefix(f"{name}-")).isdecimal()]
    names = [name, *(f"{name}-{version}" for version in sorted(versions, reverse=True))]
    return next((shlex.quote(found) for n in names if (found := shutil.which(n, path=path))), None)


def _pypis_file_check(python: str) -> str:
    if importlib.util.find_spec("filecheck") is None:
        raise ImportError("no FileCheck is on the PATH: install LLVM's, or `pip install filecheck`")
    return f"{python} -m filecheck"
