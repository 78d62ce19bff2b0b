"""`--load`: runs a user's Python file for its declarations and consumers."""

from __future__ import annotations

import contextlib
import importlib.machinery
import os
import sys
import traceback
import types
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from stablehlo_ext.declarations.call import DeclaredCall

if TYPE_CHECKING:
    from stablehlo_ext.consumers.consumer import Consumer


class Loaded(NamedTuple):
    """What the globals of some files hold, other than the library's own declarations."""

    kernels: list[type[DeclaredCall]]
    consumers: list[Consumer]

    def consumer(self, name: str) -> Consumer:
        """Returns the loaded consumer of this name, or else the built-in one."""
        from stablehlo_ext.consumers.built_in import CONSUMERS

        found = {c for c in self.consumers if c.name == name and c is not CONSUMERS.get(name)}
        if len(found) > 1:
            raise ValueError(f"--load gives {len(found)} consumers named {name!r}; rename one")
        if not found and name not in CONSUMERS:
            names = ", ".join(dict.fromkeys([*CONSUMERS, *(c.name for c in self.consumers)]))
            raise ValueError(f"--consumer must be one of {names}, got {name!r}")
        return found.pop() if found else CONSUMERS[name]


def load_files(paths: Sequence[str]) -> Loaded:
    """Runs each file. A file with no declaration and no consumer is a ValueError."""
    loaded = Loaded([], [])
    for path in paths:
        from stablehlo_ext.consumers.consumer import Consumer

        items = _globals_of(path)
        kernels = [
            item
            for item in items
            if isinstance(item, type) and issubclass(item, DeclaredCall) and hasattr(item, "target")
            if not item.__module__.startswith("stablehlo_ext.")
        ]
        consumers = [item for item in items if isinstance(item, Consumer)]
        if not kernels and not consumers:
            raise ValueError(f"--load: {path} declares no call and no consumer")
        loaded.kernels.extend(kernels)
        loaded.consumers.extend(consumers)
    return loaded


def load_declarations(paths: Sequence[str]) -> list[type[DeclaredCall]]:
    """Runs each file, and returns the declarations that it defines or imports."""
    return load_files(paths).kernels


def _globals_of(path: str) -> list[object]:
    if not os.path.isfile(path):
        raise ValueError(f"--load: {path} is not a file")
    name = f"_declarations_{len(sys.modules)}"
    loader = importlib.machinery.SourceFileLoader(name, path)
    module = sys.modules[name] = types.ModuleType(name)
    module.__file__ = path
    # Like a script, the file can import from its folder. Its prints must stay out of the IR.
    if (folder := os.path.dirname(os.path.abspath(path))) not in sys.path:
        sys.path.append(folder)
    # Relative imports work too. The real package is not run, since it may need the built handlers.
    module.__package__, module.__path__ = name, [folder]
    try:
        with contextlib.redirect_stdout(sys.stderr):
            exec(loader.source_to_code(loader.get_data(path), path), vars(module))
    except (Exception, SystemExit) as error:
        lines = [f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == path]
        location = f"{path}:{lines[-1]}" if lines else path
        raise ValueError(f"{location}: {type(error).__name__}: {error}") from None
    return list(vars(module).values())
