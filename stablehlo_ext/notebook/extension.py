"""The IPython extension: `%load_ext stablehlo_ext`."""

from __future__ import annotations

import atexit
import contextlib
import keyword
import sys
from collections.abc import Callable
from typing import Any

from stablehlo_ext._bindings import ir
from stablehlo_ext.core.context import make_ir_context
from stablehlo_ext.core.diagnostics import raise_on_errors
from stablehlo_ext.declarations.call import DeclaredCall
from stablehlo_ext.formats.files import parse
from stablehlo_ext.ops.adaptor import CustomCallAdaptor
from stablehlo_ext.transforms.verify import diagnose

_MAGIC = "stablehlo"


class _Session:
    """The state of one shell. It survives an unload, so its types stay valid after a reload."""

    def __init__(self, shell: Any) -> None:
        self._shell = shell
        self.location = ir.Location.unknown(make_ir_context())
        self.undo: contextlib.ExitStack | None = None
        self._modules: dict[int, ir.Module] = {}

    def keep_modules(self, *_: object) -> None:
        """Keeps each module that a variable holds alive for the rest of the session.

        Running a cell again would free its old module, whose ops other variables may still hold.
        """
        variables = list(self._shell.user_ns.values())
        self._modules.update({id(item): item for item in variables if type(item) is ir.Module})


_sessions: dict[int, _Session] = {}


def load_ipython_extension(shell: Any) -> None:
    """Enters one context, and adds rich displays and the `%%stablehlo` cell magic."""
    if id(shell) not in _sessions:
        _sessions[id(shell)] = _Session(shell)
    session = _sessions[id(shell)]
    if session.undo is not None:
        return
    undo = session.undo = contextlib.ExitStack()
    undo.enter_context(session.location.context)
    undo.enter_context(session.location)
    # Python 3.11 crashes if a context is still entered at exit.
    atexit.register(undo.close)
    undo.callback(atexit.unregister, undo.close)
    shell.events.register("post_execute", session.keep_modules)
    undo.callback(shell.events.unregister, "post_execute", session.keep_modules)

    _add_displays(shell, undo)
    magics = shell.magics_manager.magics["cell"]
    undo.callback(_restore, magics, _MAGIC, magics.get(_MAGIC))
    shell.register_magic_function(lambda line, cell: _run_cell(shell, line, cell), "cell", _MAGIC)
    magics[_MAGIC].__doc__ = _run_cell.__doc__


def _add_displays(shell: Any, undo: contextlib.ExitStack) -> None:
    from stablehlo_ext.notebook import calls, modules

    def register(mime: str, cls: type, formatter: Callable[..., Any]) -> None:
        formatters = shell.display_formatter.formatters[mime]
        undo.callback(_restore, formatters.type_printers, cls, formatters.for_type(cls, formatter))

    for cls in (ir.Module, ir.Operation, ir.OpView):
        register("text/html", cls, modules.html)
        register("text/plain", cls, lambda root, printer, _: printer.text(modules.text(root)))
    register("text/html", CustomCallAdaptor, calls.adaptor_html)
    # IPython picks a formatter by an object's type, which for a declaration is just `type`.
    DeclaredCall._repr_html_ = classmethod(calls.declaration_html)  # type: ignore[attr-defined]
    undo.callback(delattr, DeclaredCall, "_repr_html_")


def _restore(table: dict[Any, Any], key: Any, earlier: Any) -> None:
    table.pop(key, None)
    if earlier is not None:
        table[key] = earlier


def unload_ipython_extension(shell: Any) -> None:
    """Leaves the context, and restores the displays and the magic that loading replaced."""
    session = _sessions.get(id(shell))
    if session is None or session.undo is None:
        return
    if (
        ir.Context.current is not session.location.context
        or ir.Location.current is not session.location
    ):
        raise ValueError("first leave the contexts and locations that were entered after %load_ext")
    session.undo.close()
    session.undo = None


def _run_cell(shell: Any, line: str, cell: str) -> ir.Module | None:
    """`%%stablehlo name` parses and verifies the cell, and stores the module as `name`.

    Without a name, it displays the module.
    """
    name = line.strip()
    if name and (not name.isidentifier() or keyword.iskeyword(name)):
        raise ValueError(f"%%{_MAGIC} takes one variable name, got {name!r}")
    # An empty line replaces the magic's line, so that line numbers match the cell's.
    module = parse("\n" + cell, filename=f"<{name or 'cell'}>")
    found = diagnose(module)
    raise_on_errors(found)
    for warning in found:
        print(warning.render(), file=sys.stderr)
    if not name:
        return module
    shell.user_ns[name] = module
    return None
