"""What an engine cannot run, refused by name before the engine sees it."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from numpy.typing import NDArray

from stablehlo_ext._bindings import ir
from stablehlo_ext.core.diagnostics import VerificationError, error_at
from stablehlo_ext.core.operations import CUSTOM_CALL, blocks, defined_values, key_of
from stablehlo_ext.core.text import printable
from stablehlo_ext.ops.symbols import symbol_of
from stablehlo_ext.rewrites.one_device import ONE_DEVICE
from stablehlo_ext.rewrites.weights import bytes_of
from stablehlo_ext.types.dtypes import ElementType, element_info

# A module that an engine has made ready.
Program: TypeAlias = Callable[[Sequence[NDArray[Any]]], list[NDArray[Any]]]

_WITH_THE_HOST = {f"stablehlo.{name}" for name in "infeed outfeed send recv".split()}
_CALLBACK = re.compile(r"@xla_(ffi_)?(partitioned_|buffer_)?python_\w*callback")


def refusal(op: ir.Operation, engine: str, cause: str) -> VerificationError:
    name = f"{op.name} {printable(key_of(op))}" if op.name == CUSTOM_CALL else op.name
    return error_at(op, "evaluate", f"{engine} cannot run {name}{cause}")


def check_runs_here(ops: Sequence[ir.Operation], engine: str) -> None:
    """Refuses what needs more than this one device."""
    for op in ops:
        if op.name in ONE_DEVICE or op.name == "stablehlo.collective_reduce":
            raise refusal(op, engine, ": it is for several devices or replicas, and there is one")
        if op.name in _WITH_THE_HOST:
            raise refusal(op, engine, ": it talks to a host or a device that is not there")
        if key_of(op).startswith(("@check.dialect.", "@check.expect_")):
            raise refusal(op, engine, ": only `stablehlo-ext-translate --interpret` runs checks")
        if _CALLBACK.fullmatch(key_of(op)):
            raise refusal(
                op, engine, ": the Python function of a host callback is not in the module"
            )
        if op.name == "func.func" and not blocks(op):
            raise ValueError(
                f"@{printable(symbol_of(op))} is only declared, and has no body to run"
            )


def check_elements(
    ops: Sequence[ir.Operation], engine: str, is_known: Callable[[ElementType], bool], hint: str
) -> None:
    users: dict[ir.Type, ir.Operation] = {}
    for op in ops:
        for value in defined_values(op):
            users.setdefault(value.type, op)
    for type, op in users.items():
        if isinstance(type, ir.ShapedType):
            try:
                row = element_info(type.element_type)
            except TypeError:
                raise refusal(op, engine, f" on {type.element_type}") from None
            if not is_known(row) or row.mlir != str(type.element_type):
                raise refusal(op, engine, f" on {type.element_type}{hint}")


def memory_size() -> int:
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") if os.name == "posix" else 2**48


def check_memory(op: ir.Operation, engine: str, types: Sequence[ir.Type]) -> None:
    if (needed := sum(map(bytes_of, types))) > memory_size():
        largest = max(types, key=bytes_of)
        cause = f": {largest} needs {bytes_of(largest)} bytes"
        cause += f" of {needed} in all" * (needed > bytes_of(largest))
        raise refusal(op, engine, f"{cause}, and this machine has {memory_size()}")
