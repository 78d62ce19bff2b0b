"""Running a module on NumPy arrays."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from stablehlo_ext import _bindings
from stablehlo_ext._bindings import ir
from stablehlo_ext.attributes.literals import named_attribute, to_numpy
from stablehlo_ext.core import arguments
from stablehlo_ext.core.context import entered
from stablehlo_ext.core.operations import copy_module
from stablehlo_ext.core.text import printable
from stablehlo_ext.engines.limits import Program
from stablehlo_ext.formats.exports import ModuleLike, is_staged
from stablehlo_ext.ops.symbols import signature_of, symbol_of
from stablehlo_ext.rewrites.declared import Kernels, as_declarations
from stablehlo_ext.rewrites.entry import data_types, notes_of
from stablehlo_ext.rewrites.size_arguments import FIXED_VALUE, size_arguments
from stablehlo_ext.transforms.arg_types import OwnArguments, as_input, check_count, fitted_types
from stablehlo_ext.transforms.programs import ENGINES, dynamic_program, shape_checks, static_program
from stablehlo_ext.transforms.specialize import make_static, single_entry
from stablehlo_ext.transforms.verify import working_copy
from stablehlo_ext.types.avals import as_type

Engine: TypeAlias = Literal["interpreter", "xla", "iree"]
# For each argument, its shape and dtype, and its entries if sizes depend on them.
_Key: TypeAlias = tuple[tuple[tuple[int, ...], np.dtype[Any], bytes | None], ...]

MAX_PROGRAMS = 16
_MAX_CHECKED_SHAPES = 4096


def evaluate(
    module: ModuleLike,
    *arrays: Any,
    platform_index: int | None = None,
    engine: Engine = "interpreter",
    kernels: Kernels = (),
    entry: str | None = None,
) -> list[NDArray[Any]]:
    """Specializes `module` to `arrays`, runs it, and returns its results with tuples flattened.

    An array must have its argument's dtype; a list or a number is converted to it.
    `interpreter` is StableHLO's reference interpreter. `xla` is XLA's CPU client in this process,
    which needs JAX, and also runs registered kernels. `iree` needs the extra of that name.
    What the engine lacks is decomposed, by the built-in declarations and those in `kernels`.
    """
    return compile(
        module, engine=engine, kernels=kernels, platform_index=platform_index, entry=entry
    )(*arrays)


def compile(
    module: ModuleLike,
    *,
    engine: Engine = "interpreter",
    dynamic: bool = False,
    kernels: Kernels = (),
    platform_index: int | None = None,
    entry: str | None = None,
) -> Callable[..., list[NDArray[Any]]]:
    """`evaluate` as a function of arrays, which keeps a program for each of the last 16 shapes.

    With `dynamic`, IREE compiles one program at once, for every size. Each call's shapes are still
    held to the module's constraints. Later changes to `module` do not reach the function.
    """
    if engine not in tuple(ENGINES):
        raise ValueError(f"engine must be 'interpreter', 'xla' or 'iree', got {engine!r}")
    if arguments.boolean(dynamic, "dynamic") and engine != "iree":
        raise ValueError(
            f'dynamic needs engine="iree": the engine {engine!r} runs only static shapes'
        )
    _bindings.require_xla()
    kernels = as_declarations(kernels, "kernels")
    with working_copy(module, kernels) as copy:
        main = single_entry(copy, entry, platform_index, kernels)
        own = OwnArguments(module) if is_staged(module) else None
        return _Function(copy, main, engine, bool(dynamic), kernels, own)


class _Function:
    def __init__(
        self,
        module: ir.Module,
        main: ir.Operation,
        engine: str,
        is_dynamic: bool,
        kernels: Kernels,
        own: OwnArguments | None,
    ) -> None:
        self._module, self._main, self._engine = module, main, engine
        self._kernels, self._own = kernels, own
        self._declared, self._sizes = data_types(main), size_arguments(module, main)
        notes = notes_of(main, "arg_attrs", len(self._declared))
        fixed = {i: named_attribute(note, FIXED_VALUE) for i, note in enumerate(notes)}
        self._fixed = {i: to_numpy(value) for i, value in fixed.items() if value is not None}
        self._for_any_size = dynamic_program(copy_module(module), kernels) if is_dynamic else None
        self._checked = shape_checks(module) if is_dynamic else module
        # A context serves one thread at a time, and a shape is compiled once.
        self._lock = threading.Lock()
        self._programs: dict[_Key, Program] = {}

    def __call__(self, /, *arrays: Any, **keywords: Any) -> list[NDArray[Any]]:
        if keywords and not self._own:
            raise TypeError(f"a module takes its arguments by position, got {', '.join(keywords)}")
        given = self._own(arrays, **keywords) if self._own else arrays
        if len(given) != len(self._declared):
            check_count(self._main, len(given))
        inputs = list(map(as_input, given, self._declared, range(len(given))))
        key = tuple(
            (x.shape, x.dtype, x.tobytes() if i in self._sizes else None)
            for i, x in enumerate(inputs)
        )
        with self._lock:
            program = self._programs.pop(key) if key in self._programs else self._compile(inputs)
            self._programs[key] = program  # The latest comes last.
            if len(self._programs) > (_MAX_CHECKED_SHAPES if self._for_any_size else MAX_PROGRAMS):
                del self._programs[next(iter(self._programs))]
        for i, value in self._fixed.items():
            if not np.array_equal(inputs[i], value):
                raise ValueError(f"argument {i} must be {value}, as in specialize, got {inputs[i]}")
        return program(inputs)

    def _compile(self, inputs: Sequence[NDArray[Any]]) -> Program:
        with entered(context := self._module.context):
            types = [as_type(x, context, f"argument {i}") for i, x in enumerate(inputs)]
            types, sizes = fitted_types(self._main, types), {i: inputs[i] for i in self._sizes}
            static = make_static(copy_module(self._checked), types, sizes, self._kernels)
            return self._for_any_size or static_program(static, self._engine, self._kernels)

    def __repr__(self) -> str:
        return f"<@{printable(symbol_of(self._main))}{signature_of(self._main)} on {self._engine}>"
