"""Running a module on NumPy arrays."""

from __future__ import annotations

import abc
import os
import threading
from collections.abc import Iterable, Sequence
from typing import Any, Literal, TypeAlias, cast

import numpy as np
from numpy.typing import NDArray

from stablehlo_ext import _bindings
from stablehlo_ext._bindings import ir
from stablehlo_ext.attributes.literals import named_attribute, to_numpy
from stablehlo_ext.consumers.built_in import ENGINES
from stablehlo_ext.consumers.engine import BinaryProgram, Engine, Program
from stablehlo_ext.consumers.quantization import stored
from stablehlo_ext.core import arguments
from stablehlo_ext.core.context import entered
from stablehlo_ext.core.escaping import printable
from stablehlo_ext.core.operations import copy_module
from stablehlo_ext.declarations.registry import Declarations, Kernels, by_target
from stablehlo_ext.formats.exports import ModuleLike, is_jax_program
from stablehlo_ext.formats.files import display_name
from stablehlo_ext.formats.output import write_output, writing
from stablehlo_ext.ops.symbols import signature_of, symbol_of
from stablehlo_ext.passes.base import PassOptions
from stablehlo_ext.passes.entry_function import attr_dicts, data_types
from stablehlo_ext.passes.refine.size_arguments import FIXED_VALUE, size_arguments
from stablehlo_ext.transforms.arg_types import OwnArguments, as_input, check_count, fitted_types
from stablehlo_ext.transforms.programs import dynamic_program, shape_checks, static_program
from stablehlo_ext.transforms.refinement import make_static
from stablehlo_ext.transforms.specialize import single_entry
from stablehlo_ext.transforms.verify import working_copy
from stablehlo_ext.types.avals import as_type
from stablehlo_ext.types.dims import is_dynamic
from stablehlo_ext.types.dtypes import ir_type_to_dtype

EngineName: TypeAlias = Literal["interpreter", "xla", "iree", "litert"]
# For each argument, its shape and dtype, and its elements if sizes depend on them.
_Key: TypeAlias = tuple[tuple[tuple[int, ...], np.dtype[Any], bytes | None], ...]

MAX_PROGRAMS = 16
_MAX_CHECKED_SHAPES = 4096


class CompiledFunction(abc.ABC):
    """The type of what `compile` returns."""

    @abc.abstractmethod
    def __call__(self, /, *arrays: Any, **keywords: Any) -> list[NDArray[Any]]:
        """Runs the module, and returns its results with tuples flattened."""

    @abc.abstractmethod
    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the binary that this function runs, for the engine's runtime to load by itself.

        The module must be static, or compiled with `dynamic=True`. The file is replaced
        atomically, so a failure leaves it as it was.
        """

    @abc.abstractmethod
    def __repr__(self) -> str:
        """Gives the entry function's signature, and the engine."""


def evaluate(
    module: ModuleLike,
    *arrays: Any,
    platform_index: int | None = None,
    engine: EngineName = "interpreter",
    kernels: Kernels = (),
    entry: str | None = None,
) -> list[NDArray[Any]]:
    """Specializes `module` to `arrays`, runs it, and returns its results with tuples flattened.

    An array must have its argument's dtype; a list or a number is converted to it.
    `interpreter` is StableHLO's reference interpreter. `xla` is XLA's CPU client in this process,
    which needs JAX, and also runs registered kernels. `iree` and `litert` each need the extra of
    that name.
    What the engine lacks is decomposed, by the built-in declarations and those in `kernels`.
    """
    return compile(
        module, engine=engine, kernels=kernels, platform_index=platform_index, entry=entry
    )(*arrays)


def compile(
    module: ModuleLike,
    *,
    engine: EngineName = "interpreter",
    dynamic: bool = False,
    flags: Iterable[str] = (),
    kernels: Kernels = (),
    platform_index: int | None = None,
    entry: str | None = None,
) -> CompiledFunction:
    """Returns a function that evaluates `module`, and caches a program for the last 16 shapes.

    With `dynamic`, IREE compiles one program at once, for every size. Each call's shapes are still
    checked against the module's constraints. Later changes to `module` have no effect on it.

    `flags` go to the engine's compiler, and each replaces the engine's own flag of the same name.
    The function's `save` method writes the binary that it runs.
    """
    if engine not in tuple(ENGINES):
        *others, last = map(repr, ENGINES)
        raise ValueError(f"engine must be {', '.join(others)} or {last}, got {engine!r}")
    if arguments.boolean(dynamic, "dynamic") and engine != "iree":
        raise ValueError(
            f'dynamic needs engine="iree": the engine {engine!r} runs only static shapes'
        )
    chosen = ENGINES[engine]._with_flags(_read_flags(flags))
    _bindings.require_xla()
    declarations = by_target(kernels)
    with working_copy(module, declarations.values()) as copy:
        main = single_entry(copy, entry, platform_index, declarations)
        own = OwnArguments(module) if is_jax_program(module) else None
        return _Function(copy, main, chosen, bool(dynamic), declarations, own)


def _read_flags(flags: Iterable[str]) -> list[str]:
    found = [arguments.instance(f, str, "each flag") for f in arguments.sequence(flags, "flags")]
    for flag in found:
        if not flag.startswith("-") or "\0" in flag:
            raise ValueError(f"each flag must have the form --name or --name=value, got {flag!r}")
    return found


class _Function(CompiledFunction):
    """Compiles a program for each set of shapes, on the first call with them."""

    def __init__(
        self,
        module: ir.Module,
        main: ir.Operation,
        engine: Engine,
        is_for_every_size: bool,
        kernels: Declarations,
        flatten: OwnArguments | None,
    ) -> None:
        self._module, self._main, self._engine = module, main, engine
        self._kernels, self._flatten = kernels, flatten
        self._declared, self._sizes = data_types(main), size_arguments(module, main, kernels)
        dicts = attr_dicts(main, "arg_attrs", len(self._declared))
        fixed = {i: named_attribute(attrs, FIXED_VALUE) for i, attrs in enumerate(dicts)}
        self._fixed = {i: to_numpy(value) for i, value in fixed.items() if value is not None}
        self._dynamic_program = (
            dynamic_program(copy_module(module), engine, kernels) if is_for_every_size else None
        )
        self._checked = shape_checks(module) if is_for_every_size else module
        # A context serves one thread at a time, and a shape is compiled once.
        self._lock = threading.Lock()
        self._programs: dict[_Key, Program] = {}

    def __call__(self, /, *arrays: Any, **keywords: Any) -> list[NDArray[Any]]:
        if keywords and not self._flatten:
            raise TypeError(f"a module takes its arguments by position, got {', '.join(keywords)}")
        given = self._flatten(arrays, **keywords) if self._flatten else arrays
        if len(given) != len(self._declared):
            check_count(self._main, len(given))
        inputs = list(map(as_input, given, self._declared, range(len(given))))
        program = self._program_for(inputs)
        for i, value in self._fixed.items():
            if not np.array_equal(inputs[i], value):
                raise ValueError(f"argument {i} must be {value}, as in specialize, got {inputs[i]}")
        return program(inputs)

    def save(self, path: str | os.PathLike[str]) -> None:
        display_name(path, "path")  # Raises if it is not a path.
        if not self._engine._has_binary:
            able = " or ".join(f'engine="{e.name}"' for e in ENGINES.values() if e._has_binary)
            raise ValueError(f"the engine {self._engine.name!r} has no binary to save; use {able}")
        program = cast(BinaryProgram, self._dynamic_program or self._only_static_program())
        write_output(os.path.join(os.curdir, os.fsdecode(path)), writing(program.binary))

    def _only_static_program(self) -> Program:
        if self._sizes or any(map(is_dynamic, self._declared)):
            raise ValueError(
                "this function compiles a program for each size, so it has no one binary to save: "
                "specialize the module first, or on IREE pass dynamic=True"
            )
        return self._program_for([_zeros(type) for type in self._declared])

    def _program_for(self, inputs: Sequence[NDArray[Any]]) -> Program:
        """The program for these arguments, from the cache if it is there."""
        key = tuple(
            (x.shape, x.dtype, x.tobytes() if i in self._sizes else None)
            for i, x in enumerate(inputs)
        )
        capacity = _MAX_CHECKED_SHAPES if self._dynamic_program else MAX_PROGRAMS
        with self._lock:
            program = self._programs.pop(key) if key in self._programs else self._compile(inputs)
            self._programs[key] = program  # The latest comes last.
            if len(self._programs) > capacity:
                del self._programs[next(iter(self._programs))]
        return program

    def _compile(self, inputs: Sequence[NDArray[Any]]) -> Program:
        with entered(context := self._module.context):
            types = [as_type(x, context, f"argument {i}") for i, x in enumerate(inputs)]
            types, sizes = fitted_types(self._main, types), {i: inputs[i] for i in self._sizes}
            static = make_static(
                copy_module(self._checked), types, sizes, PassOptions(self._kernels)
            )
            return self._dynamic_program or static_program(static, self._engine, self._kernels)

    def __repr__(self) -> str:
        name = printable(symbol_of(self._main))
        return f"<@{name}{signature_of(self._main)} on {self._engine.name}>"


def _zeros(type: ir.Type) -> NDArray[Any]:
    """An argument of a static type, which takes no memory."""
    tensor = stored(type)
    return np.broadcast_to(np.zeros((), ir_type_to_dtype(tensor.element_type)), tensor.shape)
