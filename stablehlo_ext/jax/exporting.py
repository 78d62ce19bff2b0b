"""`jax.export` for functions that call declared kernels."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from stablehlo_ext import _bindings
from stablehlo_ext.core import arguments
from stablehlo_ext.declarations.kernel import Kernel
from stablehlo_ext.declarations.targets import targets_of


def export(fn: Any, *, portable: bool = False, **options: Any) -> Callable[..., Any]:
    """Like `jax.export.export`, but allows the target of every `Kernel` that has been declared.

    With `portable`, each declared call is decomposed instead, in the saved vjp too, so the export
    runs where the kernels are not installed. A kernel with no decomposition is then a ValueError.
    """
    portable = arguments.boolean(portable, "portable")
    disabled_checks = arguments.sequence(options.pop("disabled_checks", ()), "disabled_checks")

    def export_for(*args: Any, **kwargs: Any) -> Any:
        checks = disabled_checks + ([] if portable else allow_declared_targets())
        exporter = _bindings.jax().export.export(fn, disabled_checks=checks, **options)
        context = functools.partial(_portable(), portable)
        with context():
            exported = exporter(*args, **kwargs)
        # JAX traces the vjp only when it is asked for, after the context has ended.
        return _bindings.with_vjp_context(exported, context) if portable else exported

    return export_for


@functools.cache
def _portable() -> Any:
    # Unlike a global, a user context is part of the key of each of JAX's caches.
    return _bindings.jax().make_user_context(False)


def is_portable() -> bool:
    """Returns whether a portable export is being traced or lowered."""
    return bool(_portable().value)


def declared_kernels() -> list[type[Kernel]]:
    """Returns every subclass of `Kernel` that has a target, each after its base."""
    found: list[type[Kernel]] = [Kernel]
    for cls in found:
        found += cls.__subclasses__()
    return [cls for cls in dict.fromkeys(found) if _has_target(cls)]


def _has_target(cls: type[Kernel]) -> bool:
    try:
        return bool(targets_of(cls))
    except (TypeError, ValueError):  # It is abstract, or its class statement failed.
        return False


def allow_declared_targets() -> list[Any]:
    """Returns the `disabled_checks` with which `jax.export` accepts every declared target."""
    targets = sorted({target for cls in declared_kernels() for target in targets_of(cls)})
    return list(map(_bindings.jax().export.DisabledSafetyCheck.custom_call, targets))
