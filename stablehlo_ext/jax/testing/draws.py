"""Drawing a kernel's operands at random from its patterns."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stablehlo_ext import _bindings
from stablehlo_ext.declarations.computed import ComputedFields
from stablehlo_ext.declarations.fields import ValueField
from stablehlo_ext.declarations.kernel import Kernel
from stablehlo_ext.declarations.targets import targets_of
from stablehlo_ext.types.dtypes import BY_HLO, element_info
from stablehlo_ext.types.kinds import ElementKind

# The dtypes that are drawn for an Element that is declared by kind.
_DTYPES_OF_KIND = {
    ElementKind.FLOAT: ["float32", "float64"],
    ElementKind.COMPLEX: ["complex64", "complex128"],
    ElementKind.I32: ["int32"],
    ElementKind.OTHER_INTEGER: ["int64"],
    ElementKind.UI64: ["uint64"],
    ElementKind.BOOL: ["bool"],
}
# Small sizes that differ come first. Later ones satisfy common constraints, such as `d % 8 == 0`.
_SMALL_SIZES, _OTHER_SIZES = (2, 3, 4, 5, 6, 7), (2, 3, 4, 8, 16, 32)
_UNIFORM_SIZES, _ATTEMPTS = (4, 8, 16, 32, 64, 128), 40
_MAX_ELEMENTS = 1 << 22


@dataclasses.dataclass(frozen=True)
class Draw:
    """The arguments of one call."""

    operands: tuple[Any, ...]
    keywords: dict[str, Any]


class Drawer:
    """Draws calls of one kernel, with the given `attributes`."""

    def __init__(
        self, kernel: type[Kernel], attributes: Mapping[str, Any], rng: np.random.Generator
    ) -> None:
        self.kernel, self.schema, self.attributes, self.rng = (
            kernel,
            kernel._schema,
            attributes,
            rng,
        )
        for field in self.schema.operands:
            if field.pattern is None:
                raise self.schema.error(field.name, "has no pattern to draw from; pass inputs=")
        self.fixed = {
            s.name: attributes[s.name] for s in self.schema.caller_sizes if s.name in attributes
        }
        for attr in self.schema.caller_attrs:
            if attr.name not in attributes and attr.default is None:
                raise TypeError(
                    f"{kernel.__name__} needs the attribute {attr.name}; pass it to opcheck"
                )
            self.fixed[attr.name] = attr.convert(attributes.get(attr.name, attr.default), attr.name)
        names = [name for f in self.schema.operands if f.pattern for name in f.pattern.binds]
        names += [size.name for size in self.schema.caller_sizes]
        computed = {field.name for field in self.schema.computed}
        self.names = [n for n in dict.fromkeys(names) if n not in self.fixed and n not in computed]

    def draws(self, is_valid: Callable[[Draw], bool]) -> Iterator[Draw]:
        """Yields valid calls: each dtype at each rank, and each size at 1 and at 0."""
        ranks = (1, 2, 0) if self.schema.stars & set(self.names) else (0,)
        optional_count = sum(field.optional for field in self.schema.operands)
        for number, dtypes in enumerate(self._dtype_choices()):
            usable = []
            for rank in ranks:
                for sizes in self._size_choices(rank):
                    if (draw := self._draw(dtypes, sizes)) and is_valid(draw):
                        usable.append(sizes)
                        yield draw
                        break
            if not usable:
                continue
            variants = [self._draw(dtypes, sizes) for sizes in self._edge_cases(usable[0], number)]
            variants += [
                self._draw(dtypes, usable[0], omitted=n + 1) for n in range(optional_count)
            ]
            if any(field.is_variadic for field in self.schema.operands):
                variants.append(self._draw(dtypes, usable[0], group_length=1))
            yield from (draw for draw in variants if draw and is_valid(draw))

    def _dtype_choices(self) -> Iterator[dict[str, Any]]:
        drawn = {field.pattern.element for field in self.schema.operands if field.pattern}
        by_target = list(targets_of(self.kernel, _bindings.jax().default_backend()).values())
        choices = {}
        for i, (name, element) in enumerate(self.schema.elements.items()):
            dtypes = [row.dtype for row in element.dtypes]
            for kind, names in _DTYPES_OF_KIND.items():
                dtypes += map(np.dtype, names) if kind in element.kinds else []
            if i == 0 and all(by_target):
                dtypes = [row.dtype for rows in by_target for row in rows]
            if name in drawn:
                choices[name] = list(dict.fromkeys(dtypes))
        for dtypes_chosen in itertools.product(*choices.values()):
            yield dict(zip(choices, dtypes_chosen, strict=True))

    def _size_choices(self, rank: int) -> Iterator[dict[str, Any]]:
        def assigned(numbers: Any) -> dict[str, Any]:
            stream = map(int, itertools.cycle(numbers))
            return {
                name: tuple(itertools.islice(stream, rank))
                if name in self.schema.stars
                else next(stream)
                for name in self.names
            }

        for _ in range(_ATTEMPTS // 4):
            yield assigned(self.rng.permutation(_SMALL_SIZES))
        for _ in range(_ATTEMPTS):
            yield assigned(self.rng.choice(_OTHER_SIZES, 16))
        yield from (assigned([size]) for size in _UNIFORM_SIZES)
        for name, size in itertools.product(self.names, (64, 128, 256)):
            if name not in self.schema.stars:
                yield assigned([2]) | {name: size}

    def _edge_cases(self, sizes: dict[str, Any], dtype_number: int) -> Iterator[dict[str, Any]]:
        """Yields `sizes` with each name at 1 and at 0. Later dtypes change all names at once."""
        groups = [[name] for name in self.names] if dtype_number == 0 else [self.names]
        for names, size in itertools.product(filter(None, groups), (1, 0)):
            yield sizes | {
                name: (size,) * max(len(sizes[name]), 1) if name in self.schema.stars else size
                for name in names
            }

    def _draw(
        self, dtypes: dict[str, Any], sizes: dict[str, Any], omitted: int = 0, group_length: int = 2
    ) -> Draw | None:
        """Returns a call with these dtypes and sizes, or None if they give no shapes."""
        schema, values = self.schema, self.fixed | sizes
        computed = ComputedFields(self.kernel, values | dtypes)
        needed = {
            name for field in schema.operands if field.pattern for name in field.pattern.names
        }
        try:
            values |= {f.name: computed.value(f) for f in schema.computed if f.name in needed}
        except ValueError:
            return None
        known, operands = sizes | schema.sizes_in(values), []
        fields = schema.operands[: len(schema.operands) - omitted]
        shapes: list[Any] = [field.pattern and field.pattern.shape(known) for field in fields]
        for field, shape in zip(fields, shapes, strict=True):
            if shape is None or None in shape:
                raise schema.error(field.name, "its shape is not known in advance; pass inputs=")
            if min(shape, default=0) < 0 or np.prod(shape, dtype=float) > _MAX_ELEMENTS:
                return None
        smallest = min((size for shape in shapes for size in shape), default=1)
        for field, shape in zip(fields, shapes, strict=True):
            dtype, count = _dtype_of(field, dtypes), group_length if field.is_variadic else 1
            # An integer of a fixed type beside other operands is often an index, so it is small.
            is_index = len(fields) > 1 and field.pattern and field.pattern.element in BY_HLO
            limit = max(smallest, 1) if is_index else 8
            arrays = [random_array(self.rng, shape, dtype, limit) for _ in range(count)]
            operands.append(arrays if field.is_variadic else arrays[0])
        passed = {size.name: values[size.name] for size in schema.caller_sizes}
        return Draw(tuple(operands), passed | dict(self.attributes))


def _dtype_of(field: ValueField[Any], dtypes: Mapping[str, Any]) -> Any:
    pattern: Any = field.pattern
    dtype = dtypes[pattern.element] if pattern.element in dtypes else BY_HLO[pattern.element].dtype
    if pattern.conversion == "complex":
        return np.result_type(dtype, np.complex64)
    return np.zeros((), dtype).real.dtype if pattern.conversion == "real" else dtype


def random_array(rng: np.random.Generator, shape: Any, dtype: Any, limit: int = 8) -> NDArray[Any]:
    """Returns integers from 0 up to `limit`, or floats of either sign that are not close to 0."""
    kind = element_info(dtype).kind
    if kind not in "fc":
        return np.asarray(rng.integers(0, 2 if kind == "b" else limit, shape)).astype(dtype)
    real, imag = rng.uniform(0.25, 2, (2, *shape)) * rng.choice([-1, 1], (2, *shape))
    return np.asarray(real + 1j * imag if kind == "c" else real).astype(dtype)
