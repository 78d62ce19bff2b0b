"""`--load`: running a user's Python file for the calls that it declares."""

from __future__ import annotations

import contextlib
import importlib.machinery
import os
import sys
import traceback
import types

from stablehlo_ext.ops.declared import DeclaredCall


def load_declarations(path: str) -> list[type[DeclaredCall]]:
    """Each class with a target that the file defines or imports, other than the library's own."""
    if not os.path.isfile(path):
        raise ValueError(f"--load: {path} is not a file")
    name = f"_declarations_{len(sys.modules)}"
    loader = importlib.machinery.SourceFileLoader(name, path)
    module = sys.modules[name] = types.ModuleType(name)
    module.__file__ = path
    # As for a script, its neighbours can be imported. Standard output is for the IR.
    if (folder := os.path.dirname(os.path.abspath(path))) not in sys.path:
        sys.path.append(folder)
    try:
        with contextlib.redirect_stdout(sys.stderr):
            exec(loader.source_to_code(loader.get_data(path), path), vars(module))
    except (Exception, SystemExit) as error:
        lines = [f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == path]
        place = f"{path}:{lines[-1]}" if lines else path
        raise ValueError(f"{place}: {type(error).__name__}: {error}") from None
    found = [
        item
        for item in vars(module).values()
        if isinstance(item, type) and issubclass(item, DeclaredCall) and hasattr(item, "target")
        if not item.__module__.startswith("stablehlo_ext.")
    ]
    if not found:
        raise ValueError(f"--load: {path} declares no call")
    return found
