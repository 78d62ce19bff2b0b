"""Registering the handlers of declared kernels with XLA."""

from __future__ import annotations

import ctypes
import ctypes.util
import functools
import os
from collections.abc import Mapping
from typing import Any, NamedTuple

from stablehlo_ext import _bindings
from stablehlo_ext.core import arguments
from stablehlo_ext.declarations.kernel import Kernel
from stablehlo_ext.declarations.signature import SIGNATURE_PREFIX, kernel_signature
from stablehlo_ext.declarations.targets import Targets, select_target, targets_of
from stablehlo_ext.jax.effects import effects_of

_XLA_PLATFORMS = {"gpu": "CUDA", "cuda": "CUDA", "rocm": "ROCM"}
# The addresses of each handler that this process has registered, by platform and target. XLA
# reports a conflict only once its backend starts, and that backend is then unusable.
_registered: dict[tuple[str, str], Any] = {}


class _Handler(NamedTuple):
    capsule: Any  # Or a mapping from the stages of a stateful handler to capsules.
    signature: str | None = None


def register(
    library: str | os.PathLike[str] | Mapping[str, Any],
    *kernels: type[Kernel],
    platform: str = "cpu",
) -> None:
    """Registers with XLA the handlers that `kernels` need on `platform`: all of them, or none.

    `library` is the path of a shared library whose symbols are named as the targets, or a mapping
    from targets to capsules. A missing handler is an ImportError, and so is one that was built from
    the header of another declaration. Registering the same handler again does nothing.
    """
    platform = arguments.symbol_name(platform, "platform")
    if not kernels:
        raise TypeError("register needs at least one kernel after the library")
    for i, kernel in enumerate(kernels):
        if not (isinstance(kernel, type) and issubclass(kernel, Kernel)):
            raise arguments.wrong_type(f"kernels[{i}]", "a subclass of Kernel", kernel)
    source = _Capsules(library) if isinstance(library, Mapping) else _SharedLibrary(library)
    xla_platform = _XLA_PLATFORMS.get(platform.lower(), platform)
    capsules, problems = {}, []
    for kernel in kernels:
        targets, declared = targets_of(kernel, platform.lower()), kernel_signature(kernel)
        for target in targets:
            if (handler := source.find(target)) is None:
                if _is_emitted(target, targets):
                    problems.append(
                        f"{source} has no handler {target}, for {kernel.__name__}{declared}"
                    )
            elif handler.signature not in (None, declared):
                problems.append(
                    f"{target} in {source} was built from another declaration of "
                    f"{kernel.__name__}. Rebuild it, and restart Python if it loaded the old one.\n"
                    f"  built for: {handler.signature}\n  declared:  {declared}"
                )
            else:
                addresses = _addresses(handler.capsule, target)
                if _registered.get((xla_platform, target), addresses) != addresses:
                    problems.append(
                        f"another handler is already registered as {target} on {platform}"
                    )
                capsules[target] = handler.capsule
    if problems:
        raise ImportError("\n".join(problems))
    for target, capsule in capsules.items():
        if (xla_platform, target) not in _registered:
            _bindings.jax().ffi.register_ffi_target(target, capsule, platform=xla_platform)
            _registered[xla_platform, target] = _addresses(capsule, target)
    for kernel in kernels:
        if kernel._schema.is_ordered:
            effects_of(kernel)  # JAX must know the effect before it can load an export that has it.


def _is_emitted(target: str, targets: Targets) -> bool:
    """Returns whether calls are built with `target`. The other names in a tuple are only read."""
    elements = [row.mlir for row in targets[target]] or [""]
    return any(select_target(targets, element) == target for element in elements)


class _Capsules:
    def __init__(self, capsules: Mapping[str, Any]) -> None:
        self._capsules = capsules

    def __str__(self) -> str:
        return "the mapping"

    def find(self, target: str) -> _Handler | None:
        return _Handler(self._capsules[target]) if target in self._capsules else None


class _SharedLibrary:
    def __init__(self, path: Any) -> None:
        if not isinstance(path, str | os.PathLike):
            raise arguments.wrong_type(
                "library", "a path, or a mapping from targets to capsules", path
            )
        self._path = os.path.abspath(path)
        try:
            self._library = ctypes.CDLL(self._path)
        except OSError as error:
            raise ImportError(f"cannot load the library: {error}") from None

    def __str__(self) -> str:
        return self._path

    def find(self, target: str) -> _Handler | None:
        function = _symbol(self._library, target)
        if function is None:
            return None
        if (signature := _symbol(self._library, SIGNATURE_PREFIX + target)) is not None:
            signature.restype = ctypes.c_char_p
        elif _is_from_c_library(function, target):
            return None
        return _Handler(_bindings.jax().ffi.pycapsule(function), signature and signature().decode())


def _symbol(library: ctypes.CDLL, name: str) -> Any:
    try:
        return library[name]
    except AttributeError:
        return None


def _is_from_c_library(function: Any, name: str) -> bool:
    """Returns whether a lookup found the C library's `send`, `erf` or the like, and no handler.

    A lookup also searches a library's dependencies, and XLA would crash in calling such a function.
    """
    found = [function, *[_symbol(library, name) for library in _c_libraries()]]
    address, *others = [ctypes.cast(symbol, ctypes.c_void_p).value for symbol in found]
    return address in others


@functools.cache
def _c_libraries() -> list[ctypes.CDLL]:
    return [ctypes.CDLL(path) for path in map(ctypes.util.find_library, ("c", "m")) if path]


def _addresses(capsule: Any, target: str) -> Any:
    """Returns the address in a capsule, or that of each stage in a mapping of capsules."""
    if isinstance(capsule, Mapping):
        return {stage: _addresses(part, target) for stage, part in capsule.items()}
    if type(capsule).__name__ != "PyCapsule":
        raise arguments.wrong_type(f"the handler of {target}", "a capsule", capsule)
    name_of = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)
    pointer_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    name = name_of(("PyCapsule_GetName", ctypes.pythonapi))(capsule)
    return pointer_of(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, name)
