"""`Engine`: a consumer that can also run a module on this machine."""

from __future__ import annotations

import abc
import copy
import dataclasses
import functools
import os
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from stablehlo_ext._bindings import ir
from stablehlo_ext.consumers.consumer import Consumer, Unsupported
from stablehlo_ext.consumers.names import Names, Selection, always
from stablehlo_ext.core.diagnostics import VerificationError, error_at
from stablehlo_ext.core.operations import CUSTOM_CALL, defined_values, key_of
from stablehlo_ext.passes.callbacks import is_callback
from stablehlo_ext.passes.constants import bytes_of
from stablehlo_ext.passes.decompose.deprecated import DEPRECATED
from stablehlo_ext.passes.driver import composite_key
from stablehlo_ext.passes.emulate.signature import from_stand_in, to_stand_in
from stablehlo_ext.passes.sharding.one_device import ONE_DEVICE
from stablehlo_ext.types.dtypes import ElementType, element_info

# A compiled module, as a function from its arguments to its results.
Program: TypeAlias = Callable[[Sequence[NDArray[Any]]], list[NDArray[Any]]]

_FOR_SEVERAL_DEVICES = {*ONE_DEVICE, "stablehlo.collective_reduce"}
_FOR_THE_HOST = {f"stablehlo.{name}" for name in "infeed outfeed send recv".split()}
NEEDS_OTHER_DEVICES = _FOR_SEVERAL_DEVICES | _FOR_THE_HOST

# What neither the interpreter nor IREE implements.
ONLY_IN_XLA: Selection = dict.fromkeys(
    [
        *DEPRECATED,
        composite_key("chlo.top_k"),
        *[
            f"stablehlo.{name}"
            for name in """async_done async_start batch_norm_grad batch_norm_inference
            batch_norm_training cholesky fft real_dynamic_slice rng rng_bit_generator
            triangular_solve""".split()
        ],
    ],
    always,
)


def cause_of(op: ir.Operation) -> str:
    """Why no engine can run `op`, or nothing if one might."""
    key = key_of(op)
    if key in _FOR_SEVERAL_DEVICES:
        return "it is for several devices or replicas, and there is one"
    if key in _FOR_THE_HOST:
        return "it talks to a host or a device that is not there"
    if key.startswith(("@check.dialect.", "@check.expect_")):
        return "only `stablehlo-ext-translate --interpret` runs checks"
    if is_callback(key):
        return (
            "the Python function of a host callback is not in the module; "
            "decompose(..., drop_callbacks=True), or --drop-callbacks, removes the call and makes "
            "its results NaN, or 0 in other types"
        )
    return ""


@dataclasses.dataclass(frozen=True)
class BinaryProgram:
    """A `Program` that runs `binary`, a file that the engine's runtime can load by itself."""

    run: Program
    binary: bytes = dataclasses.field(repr=False)

    def __call__(self, inputs: Sequence[NDArray[Any]]) -> list[NDArray[Any]]:
        return self.run(inputs)


def with_stand_ins(
    program: BinaryProgram, dtypes: Sequence[np.dtype[Any]], types: Collection[str]
) -> BinaryProgram:
    """Wraps a program that has only `types`, so that it takes any dtype and returns `dtypes`."""

    def run(inputs: Sequence[NDArray[Any]]) -> list[NDArray[Any]]:
        results = program([to_stand_in(x, types) for x in inputs])
        return [from_stand_in(x, dtype, types) for x, dtype in zip(results, dtypes, strict=True)]

    return BinaryProgram(run, program.binary)


def flag_name(flag: str) -> str:
    """The name of a command-line flag, without its dashes and its value."""
    return flag.lstrip("-").partition("=")[0]


class Engine(Consumer, abc.ABC):
    """A consumer with one device, which `evaluate` and `compile` can run modules on."""

    _title: str  # Its name in a sentence.
    _alternative = "xla"  # The engine that its errors suggest.
    _runs_decompositions = True
    _takes_flags = False  # Whether `_compile` passes `flags` to a compiler.
    _has_binary = False  # Whether `_compile` returns a `BinaryProgram`.

    def __init__(
        self,
        name: str,
        unsupported: Selection,
        *,
        supported: Names | None = None,
        types: Iterable[str] | None = None,
    ) -> None:
        super().__init__(name, supported=supported, types=types)
        self._unsupported = {**dict.fromkeys(NEEDS_OTHER_DEVICES, always), **unsupported}

    def _has_element(self, element: ElementType) -> bool:
        """Whether it can compute in this element type. An engine with `types` emulates others."""
        return True

    @abc.abstractmethod
    def _compile(self, module: ir.Module) -> Program:
        """Compiles a module that has been fitted to this engine. It may modify the module."""

    def _with_flags(self, flags: Sequence[str]) -> Self:
        """Returns a copy that also compiles with `flags`, in place of its own of the same names."""
        if flags and not self._takes_flags:
            raise ValueError(f"flags are for a compiler, and the engine {self.name!r} takes none")
        replaced, changed = set(map(flag_name, flags)), copy.copy(self)
        changed.flags = (*[own for own in self.flags if flag_name(own) not in replaced], *flags)
        return changed

    def _find_unsupported(self, ops: Sequence[ir.Operation]) -> list[Unsupported]:
        groups = super()._find_unsupported(ops)
        illegal = [found._replace(cause=cause_of(found.ops[0])) for found in groups]
        illegal.sort(key=lambda found: not found.cause)  # What no engine runs matters most.
        return illegal + self._find_unsupported_types(ops)

    def _find_unsupported_types(self, ops: Sequence[ir.Operation]) -> list[Unsupported]:
        missing_element = functools.cache(self._missing_element)
        groups: dict[str, list[ir.Operation]] = {}
        for op in ops:
            for element in {missing_element(value.type) for value in defined_values(op)} - {""}:
                groups.setdefault(element, []).append(op)
        return [Unsupported(f"{found[0].name} on {name}", found) for name, found in groups.items()]

    def _missing_element(self, type: ir.Type) -> str:
        """The element type of `type` if this engine lacks it, and otherwise nothing."""
        if not isinstance(type, ir.ShapedType):
            return ""
        name = str(type.element_type)
        try:
            element = element_info(type.element_type)
        except TypeError:
            return name
        return "" if element.mlir == name and self._has_element(element) else name

    def _error(self, found: Unsupported) -> VerificationError:
        name = f"{CUSTOM_CALL} {found.name}" if found.name.startswith("@") else found.name
        detail = f": {found.cause}" if found.cause else f'; try engine="{self._alternative}"'
        return error_at(found.first, "evaluate", f"{self._title} cannot run {name}{detail}")

    def _check_memory(self, op: ir.Operation, types: Sequence[ir.Type]) -> None:
        """Raises an error at `op` if values of `types` do not fit in this machine's memory."""
        if (needed := sum(map(bytes_of, types))) > memory_size():
            largest = max(types, key=bytes_of)
            cause = f"{largest} needs {bytes_of(largest)} bytes"
            cause += f" of {needed} in all" * (needed > bytes_of(largest))
            cause += f", and this machine has {memory_size()}"
            raise self._error(Unsupported(op.name, [op], cause))


def memory_size() -> int:
    """This machine's physical memory, in bytes."""
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") if os.name == "posix" else 2**48
