"""The substitutions and settings of a lit suite."""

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

# lit puts `%dbg(RUN: at line 1)` before each command line.
_COMMAND_START = r"(?:^|(?<=[0-9]\))|(?<=[|;])|(?<=&&|%\{)|(?<=\snot)(?=\s))\s*"
_OUTSIDE_QUOTES = r"""(?:[^"']|"[^"]*"|'[^']*')*$"""
_INHERITED_VARIABLES = ("HOME", "PYTHONPATH", "JAX_PLATFORMS", _bindings.PROVIDER_VARIABLE)


def configure(config: Any, *, like_upstream: bool = False) -> None:
    """Sets up lit's `config` for a StableHLO suite, in place. Existing settings are kept.

    Tests are `*.mlir` and `*.filecheck.py`. They get `%PYTHON`, `not`, `FileCheck`, `count`,
    `split-file`, and our two tools, also as `stablehlo-opt` and `stablehlo-translate`. `FileCheck`
    is LLVM's when that is on the PATH, and otherwise PyPI's `filecheck`. A real `count`,
    `split-file` or `stablehlo-translate` on the PATH comes first, unless `like_upstream` is set,
    which also gives `stablehlo-opt` the flag `--like-upstream`.
    """
    if config.name == "<unnamed>":
        config.name = "stablehlo"
    if config.test_format is None:
        # This format uses lit's internal shell, which provides `not`.
        config.test_format = importlib.import_module("stablehlo_ext.lit.format").ShellTest()
    config.suffixes = config.suffixes or [".mlir", ".filecheck.py"]
    if config.test_exec_root is None:
        config.test_exec_root = tempfile.mkdtemp(prefix="stablehlo-lit-")
        atexit.register(shutil.rmtree, config.test_exec_root, ignore_errors=True)
    for name in _INHERITED_VARIABLES:
        if name in os.environ:
            config.environment.setdefault(name, os.environ[name])

    path, python = config.environment.get("PATH", os.defpath), shlex.quote(sys.executable)
    opt, translate = f"{python} -m stablehlo_ext", f"{python} -m stablehlo_ext.cli.translate"
    script = f"{python} -P {shlex.quote(str(Path(__file__).with_name('commands.py')))}"

    def installed(name: str) -> str | None:
        return None if like_upstream else _find(name, path)

    commands = {
        _tool("stablehlo-ext-opt"): opt,
        _tool("stablehlo-opt"): opt + " --like-upstream" * like_upstream,
        _tool("stablehlo-ext-translate"): translate,
        _tool("stablehlo-translate"): installed("stablehlo-translate") or translate,
        _tool("FileCheck"): _find("FileCheck", path) or _python_filecheck(python),
        "%PYTHON": python,
        # lit does not quote the test's path, so a space in it would split the argument.
        r"(?<=\s)%s(?!\S)": '"%s"',
    }
    for name in ("count", "split-file"):
        # These are also ordinary words, so they are replaced only where a command can start.
        commands[rf"{_COMMAND_START}{name}(?=\s{_OUTSIDE_QUOTES})"] = " " + (
            installed(name) or f"{script} {name}"
        )
    config.substitutions.extend(commands.items())


def _tool(name: str) -> str:
    """Returns a regex for the command `name` that skips paths and longer names."""
    return rf"(?<![\w./=%-]){name}(?![\w./-])"


def _find(name: str, path: str) -> str | None:
    """Finds `name` on `path`, or else its newest Debian variant, such as `FileCheck-19`."""
    files = [
        file.name for folder in path.split(os.pathsep) for file in Path(folder).glob(f"{name}-*")
    ]
    versions = [int(v) for file in files if (v := file.removeprefix(f"{name}-")).isdecimal()]
    names = [name, *(f"{name}-{version}" for version in sorted(versions, reverse=True))]
    return next((shlex.quote(found) for n in names if (found := shutil.which(n, path=path))), None)


def _python_filecheck(python: str) -> str:
    if importlib.util.find_spec("filecheck") is None:
        raise ImportError("no FileCheck is on the PATH: install LLVM's, or `pip install filecheck`")
    return f"{python} -m filecheck"
