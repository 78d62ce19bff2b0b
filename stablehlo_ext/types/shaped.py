"""Building and cloning shaped types, and views that recognize a tensor type by its encoding."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable
from typing import Any, Literal, Self

from stablehlo_ext._bindings import ir
from stablehlo_ext.core import arguments
from stablehlo_ext.core.context import entered, require_context, resolve_context
from stablehlo_ext.core.diagnostics import as_value_error
from stablehlo_ext.types.avals import as_type
from stablehlo_ext.types.dims import (
    DYNAMIC,
    Bounded,
    Dim,
    Dims,
    as_dim,
    as_dims,
    bounds_of,
    mlir_sizes,
    tensor_type,
)
from stablehlo_ext.types.dtypes import as_element_type

Kind = Literal["tensor", "vector", "memref"]


@dataclasses.dataclass(frozen=True, repr=False)
class TypeBuilder:
    """Builds a shaped type. Each step returns a new builder, and `build` checks the result.

    Start from `of`, `tensor`, `vector` or `memref`. A bound or a scalable flag stays with its
    dimension when others are inserted or dropped.
    """

    kind: Kind
    shape: Dims | None
    element_type: ir.Type
    scalable: tuple[bool, ...] = ()
    encoding: ir.Attribute | None = None
    layout: ir.Attribute | None = None
    memory_space: ir.Attribute | None = None

    @classmethod
    def of(cls, type: Any) -> TypeBuilder:
        """Starts from an existing shaped type, or an aval."""
        type = as_type(type, resolve_context(type), "type")
        if isinstance(type, ir.RankedTensorType):
            return cls.tensor(type.shape, type.element_type).with_encoding(type.encoding)
        if isinstance(type, ir.UnrankedTensorType):
            return cls("tensor", None, type.element_type)
        if isinstance(type, ir.VectorType):
            return cls("vector", tuple(type.shape), type.element_type, tuple(type.scalable_dims))
        if isinstance(type, ir.UnrankedMemRefType):
            return cls("memref", None, type.element_type, memory_space=type.memory_space)
        if isinstance(type, ir.MemRefType):
            # An identity layout is dropped, so that the rank can still change.
            identity = ir.AffineMapAttr.get(ir.AffineMap.get_identity(type.rank, type.context))
            return (
                cls.memref(type.shape, type.element_type)
                .with_layout(None if type.layout == identity else type.layout)
                .with_memory_space(type.memory_space)
            )
        raise TypeError(f"type must be a tensor, vector or memref type, got {type}")

    @classmethod
    def tensor(cls, shape: Iterable[Dim] | None, element_type: Any) -> TypeBuilder:
        """Starts a tensor type, unranked when `shape` is None."""
        return cls._start("tensor", shape, element_type)

    @classmethod
    def vector(cls, shape: Iterable[int], element_type: Any) -> TypeBuilder:
        """Starts a vector type with no scalable dimension."""
        return cls._start("vector", arguments.sequence(shape, "shape"), element_type)

    @classmethod
    def memref(cls, shape: Iterable[int | None] | None, element_type: Any) -> TypeBuilder:
        """Starts a memref type, unranked when `shape` is None."""
        return cls._start("memref", shape, element_type)

    @classmethod
    def _start(cls, kind: Kind, shape: Iterable[Dim] | None, element_type: Any) -> TypeBuilder:
        element = as_element_type(element_type, resolve_context(element_type), "element_type")
        unranked = cls(kind, None, element)
        return unranked if shape is None else unranked.with_shape(shape)

    def with_shape(self, shape: Iterable[Dim]) -> TypeBuilder:
        """Replaces all sizes, and resets scalable flags. A size left dynamic keeps its bound."""
        dims, encoding = as_dims(shape, "shape"), self.encoding
        old = self.shape or ()
        if any(isinstance(size, Bounded) for size in old):
            if len(old) == len(dims):
                dims = tuple(map(_keeping_bound, old, dims))
            else:  # `build` rejects these bounds, unless `with_encoding` replaces them.
                encoding = tensor_type(old, self.element_type).encoding
        scalable = (False,) * len(dims)
        return dataclasses.replace(self, shape=dims, scalable=scalable, encoding=encoding)

    def with_element_type(self, t: Any) -> TypeBuilder:
        """Replaces the element type with a type or a dtype."""
        element = as_element_type(t, self.element_type.context, "element_type")
        return dataclasses.replace(self, element_type=element)

    def with_dim(self, index: int, size: Dim) -> TypeBuilder:
        """Replaces one size."""
        dims = self._dimensions()
        index = self._position(index, len(dims))
        old, scalable = dims[index]
        dims[index] = _keeping_bound(old, as_dim(size, "size")), scalable
        return self._with_dimensions(dims)

    def insert_dim(self, index: int, size: Dim) -> TypeBuilder:
        """Inserts a dimension before `index`, as `list.insert` does."""
        dims = self._dimensions()
        dims.insert(self._position(index, len(dims) + 1), (as_dim(size, "size"), False))
        return self._with_dimensions(dims)

    def drop_dim(self, index: int) -> TypeBuilder:
        """Removes a dimension."""
        dims = self._dimensions()
        del dims[self._position(index, len(dims))]
        return self._with_dimensions(dims)

    def with_encoding(self, a: ir.Attribute | None) -> TypeBuilder:
        """Replaces a tensor's encoding, bounds included. None removes it."""
        self._check_attribute(a, "encoding", "tensor")
        bounds = bounds_of(a)
        dims = self.shape and tuple(None if isinstance(d, Bounded) else d for d in self.shape)
        if dims and bounds and _can_bound(dims, bounds):
            dims = tuple(
                d if b == DYNAMIC else Bounded(b) for d, b in zip(dims, bounds, strict=True)
            )
            a = None
        return dataclasses.replace(self, shape=dims, encoding=a)

    def with_layout(self, a: ir.Attribute | None) -> TypeBuilder:
        """Replaces a memref's layout: an affine map or strides. None is row-major."""
        self._check_attribute(a, "layout", "memref")
        if a is not None:
            a = a.maybe_downcast()
            if not isinstance(a, (ir.AffineMapAttr, ir.StridedLayoutAttr)):
                raise TypeError(f"layout must be an affine map or a strided layout, got {a}")
        return dataclasses.replace(self, layout=a)

    def with_memory_space(self, a: ir.Attribute | None) -> TypeBuilder:
        """Replaces a memref's memory space. None is the default one."""
        self._check_attribute(a, "memory_space", "memref")
        return dataclasses.replace(self, memory_space=a)

    def build(self) -> ir.ShapedType:
        """Returns the type. Raises a ValueError if its parts are inconsistent."""
        shape, element = self.shape, self.element_type
        with entered(element.context), as_value_error(f"invalid {self.kind} type"):
            if shape is None:
                if self.encoding is not None or self.layout is not None:
                    raise ValueError(f"an unranked {self.kind} can have no encoding or layout")
                if self.kind == "tensor":
                    return ir.UnrankedTensorType.get(element)
                return ir.UnrankedMemRefType.get(element, self.memory_space)
            if self.kind == "tensor":
                self._check_bounds(shape)
                return tensor_type(shape, element, self.encoding)
            if any(isinstance(size, Bounded) for size in shape):
                raise ValueError(f"a {self.kind} cannot have bounded sizes")
            if self.kind == "vector":
                # `scalable_dims=` would read these booleans as indices.
                return ir.VectorType.get(mlir_sizes(shape), element, scalable=list(self.scalable))
            self._check_layout(shape)
            return ir.MemRefType.get(mlir_sizes(shape), element, self.layout, self.memory_space)

    def __repr__(self) -> str:
        try:
            return f"<TypeBuilder {self.build()}>"
        except ValueError as error:
            return f"<TypeBuilder of a {self.kind} with shape {self.shape}: {error}>"

    def _dimensions(self) -> list[tuple[Dim, bool]]:
        if self.shape is None:
            raise ValueError(f"an unranked {self.kind} has no dimensions: call with_shape first")
        return list(zip(self.shape, self.scalable, strict=True))

    def _with_dimensions(self, dims: list[tuple[Dim, bool]]) -> TypeBuilder:
        # An encoding in which no dimension is bounded is dropped, since the rank may change.
        is_unbounded = set(bounds_of(self.encoding) or [0]) == {DYNAMIC}
        return dataclasses.replace(
            self,
            shape=tuple(size for size, _ in dims),
            scalable=tuple(flag for _, flag in dims),
            encoding=None if is_unbounded else self.encoding,
        )

    def _position(self, index: int, stop: int) -> int:
        index, rank = arguments.integer(index, "index"), len(self.scalable)
        if not -rank <= index < stop:
            raise IndexError(f"index {index} is out of range for rank {rank}")
        return index + rank if index < 0 else index

    def _check_attribute(self, attribute: ir.Attribute | None, name: str, kind: Kind) -> None:
        if self.kind != kind:
            raise TypeError(f"only a {kind} has {name}, and this is a {self.kind}")
        if attribute is not None:
            arguments.instance(attribute, ir.Attribute, name)
            require_context(attribute, self.element_type.context, name)

    def _check_bounds(self, shape: Dims) -> None:
        bounds = bounds_of(self.encoding)
        if bounds is not None and len(bounds) != len(shape):
            raise ValueError(
                f"the bounds {self.encoding} do not fit rank {len(shape)}: "
                "use drop_dim or insert_dim, or with_encoding(None)"
            )
        if bounds is not None and any(bound < 0 and bound != DYNAMIC for bound in bounds):
            raise ValueError(f"the bounds {self.encoding} must not be negative")

    def _check_layout(self, shape: Dims) -> None:
        if isinstance(self.layout, ir.StridedLayoutAttr):
            rank = len(self.layout.strides)
        elif isinstance(self.layout, ir.AffineMapAttr):
            rank = self.layout.value.n_dims
        else:
            return
        if rank != len(shape):
            raise ValueError(f"the layout {self.layout} does not fit rank {len(shape)}")


def _keeping_bound(old: Dim, new: Dim) -> Dim:
    return old if new is None and isinstance(old, Bounded) else new


def _can_bound(dims: Dims, bounds: list[int]) -> bool:
    if len(dims) != len(bounds):
        return False
    bounded = [(d, b) for d, b in zip(dims, bounds, strict=True) if b != DYNAMIC]
    return bool(bounded) and all(size is None and bound >= 0 for size, bound in bounded)


def clone(
    type: Any, *, shape: Iterable[Dim] | None = None, element_type: Any = None
) -> ir.ShapedType:
    """Returns `type` with another shape or element type.

    The layout, memory space and encoding are kept. A vector keeps its scalable flags if its rank
    does not change.
    """
    builder = original = TypeBuilder.of(type)
    if shape is not None:
        builder = builder.with_shape(shape)
        if len(builder.scalable) == len(original.scalable):
            builder = dataclasses.replace(builder, scalable=original.scalable)
    if element_type is not None:
        builder = builder.with_element_type(element_type)
    return builder.build()


def strided_layout(strides: Iterable[int | None], offset: int | None = 0) -> ir.AffineMapAttr:
    """The map `(d0, d1, ...) -> (d0 * strides[0] + ... + offset)`. None becomes a symbol."""
    context, symbols = resolve_context(), 0

    def term(value: object, name: str) -> ir.AffineExpr:
        nonlocal symbols
        if value is not None and (number := arguments.integer(value, name)) != DYNAMIC:
            return ir.AffineConstantExpr.get(number, context)
        symbols += 1
        return ir.AffineSymbolExpr.get(symbols - 1, context)

    steps = arguments.sequence(strides, "strides")
    position = term(offset, "offset")
    for i, stride in enumerate(steps):
        position = position + ir.AffineDimExpr.get(i, context) * term(stride, f"strides[{i}]")
    return ir.AffineMapAttr.get(ir.AffineMap.get(len(steps), symbols, [position], context))


class TensorView(ir.RankedTensorType):
    """A ranked tensor type with a certain kind of encoding. Subclass it, and override `accepts`."""

    def __init__(self, type: ir.Type) -> None:
        if not self._is_match(type):
            raise ValueError(f"type: {type} is not a {self.__class__.__name__}")
        super().__init__(type)

    @classmethod
    def accepts(cls, encoding: ir.Attribute | None) -> bool:
        """Whether tensors with `encoding` are of this kind."""
        return True

    @classmethod
    def match(cls, type: ir.Type) -> Self | None:
        """The view of `type`, or None if it is not of this kind."""
        return cls(type) if cls._is_match(type) else None

    @classmethod
    def _is_match(cls, type: ir.Type) -> bool:
        tensor = arguments.instance(type, ir.Type, "type").maybe_downcast()
        return isinstance(tensor, ir.RankedTensorType) and cls.accepts(tensor.encoding)

    def __repr__(self) -> str:
        return f"{self.__class__.__name__}({self})"


class NamedTensorType(TensorView):
    """A tensor type whose encoding is a string: `tensor<2xf32, "name">`."""

    @classmethod
    def accepts(cls, encoding: ir.Attribute | None) -> bool:
        """Whether `encoding` is a string."""
        return isinstance(encoding, ir.StringAttr)

    @classmethod
    def get(cls, shape: Iterable[Dim], element_type: Any, name: str) -> Self:  # type: ignore[override]
        """Returns the tensor type whose encoding is `name`."""
        text = arguments.text_bytes(name, "name")
        encoding = ir.StringAttr.get(text, resolve_context(element_type))
        element = as_element_type(element_type, encoding.context, "element_type")
        return cls(tensor_type(as_dims(shape, "shape"), element, encoding))

    @property
    def name(self) -> str:
        """The string in the encoding."""
        encoding = arguments.instance(self.encoding, ir.StringAttr, "encoding")
        return encoding.value_bytes.decode(errors="surrogateescape")
