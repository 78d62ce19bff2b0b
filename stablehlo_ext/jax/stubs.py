"""`function`: a kernel's JAX function, with the name and the types of a stub."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Iterable
from typing import Any, TypeVar, cast

from stablehlo_ext.declarations.fields import Attr
from stablehlo_ext.declarations.kernel import Kernel, signature_for
from stablehlo_ext.declarations.registry import Kernels
from stablehlo_ext.jax.primitives import primitive

F = TypeVar("F", bound=Callable[..., Any])


def function(
    kernel: type[Kernel], platforms: Iterable[str] | None = None, *, kernels: Kernels = ()
) -> Callable[[F], F]:
    """Returns a decorator that replaces a typed stub with `primitive(kernel, platforms)`.

    The stub's body never runs. Its name, docstring and signature are kept, so that editors and type
    checkers know the call. It must have the operands in order, and all else that the caller passes,
    with the declaration's defaults. A stub that disagrees is a TypeError.
    """
    call = primitive(kernel, platforms, kernels=kernels)

    def decorate(stub: F) -> F:
        signature = inspect.signature(stub)
        if (problem := _disagreement(kernel, signature)) is not None:
            name = getattr(stub, "__name__", "the stub")
            raise TypeError(
                f"{name} does not match {kernel.__name__}{signature_for(kernel)}: {problem}"
            )

        @functools.wraps(stub)
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            try:
                bound = signature.bind(*args, **kwargs)
            except TypeError as error:
                raise TypeError(f"{wrapper.__name__}(): {error}") from None
            return call(**bound.arguments)

        return cast(F, wrapper)

    return decorate


def _disagreement(kernel: type[Kernel], stub: inspect.Signature) -> str | None:
    """Describes the first difference between a stub and the declaration, if there is one."""
    declared, given = signature_for(kernel).parameters, dict(stub.parameters)
    for name, parameter in given.items():
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            return f"it must name each parameter, and has {parameter}"
        if name not in declared and name != "result_types":
            return f"{name} is not something that the caller passes"
    if missing := [name for name in declared if name not in given]:
        return f"it lacks {', '.join(missing)}"
    operands = [field.name for field in kernel._schema.operands]
    if list(given)[: len(operands)] != operands:
        return f"it must start with the operands in order ({', '.join(operands)})"
    if "result_types" in given and given["result_types"].default not in (None, stub.empty):
        return "the default of result_types must be None"
    for name, parameter in declared.items():
        wanted, found = parameter.default, given[name].default
        if not _is_same_default(kernel.fields[name], wanted, found):
            wanted, found = ("none" if d is stub.empty else repr(d) for d in (wanted, found))
            return f"the default of {name} must be {wanted}, got {found}"
    return None


def _is_same_default(field: Any, declared: Any, given: Any) -> bool:
    if not isinstance(field, Attr) or any(d is inspect.Parameter.empty for d in (declared, given)):
        return declared is given
    try:
        converted = field.convert(given, field.name)
    except (TypeError, ValueError):
        return False
    if field.element is not None:  # These have no dtype yet, so 1 and 1.0 are the same.
        return bool(converted.tolist() == declared.tolist())
    return field.kind.fingerprint(converted) == field.kind.fingerprint(declared)
