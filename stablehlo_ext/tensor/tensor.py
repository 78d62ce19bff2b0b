"""`Tensor`: a value with NumPy's operators, indexing and broadcasting."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NoReturn, TypeAlias

import numpy as np

from stablehlo_ext._bindings import Value, defining_op, ir, stablehlo
from stablehlo_ext.attributes.casting import as_array
from stablehlo_ext.attributes.literals import make_dense
from stablehlo_ext.core import arguments
from stablehlo_ext.core.context import (
    building,
    context_at,
    enclosing_op,
    require_context,
    require_dialect,
)
from stablehlo_ext.core.lifetime import keep_alive, owner_state
from stablehlo_ext.core.operations import ValueLike, as_value
from stablehlo_ext.ops.shape_operands import dimension_sizes, is_value, stack_sizes
from stablehlo_ext.tensor.emit import emit_op
from stablehlo_ext.tensor.extents import (
    MAX_EXTENT,
    Axes,
    Extent,
    Extents,
    broadcast_shapes,
    is_static,
    larger,
    normalize_axes,
    same_size,
    sizes_differ,
    type_for,
)
from stablehlo_ext.tensor.intervals import Interval, hull, result_interval, size_interval
from stablehlo_ext.tensor.promotion import (
    DType,
    accumulator_dtype,
    dtype_limits,
    real_dtype,
    result_dtype,
)
from stablehlo_ext.tensor.subscripts import Range, expand_ellipsis, index_range, slice_range
from stablehlo_ext.types.dims import dims_of
from stablehlo_ext.types.dtypes import element_info

_ON_BOOLEANS = {"add": "or", "multiply": "and", "maximum": "or", "minimum": "and"}
# The low bits of these operations' results depend only on the low bits of their operands.
_MODULAR = ("add", "subtract", "multiply", "and", "or", "xor")
_SIZES = Interval(0, MAX_EXTENT)

_Operator: TypeAlias = Callable[["Tensor", Any], "Tensor"]


def _operators(name: str) -> tuple[_Operator, _Operator]:
    """The methods for a binary operator and for its reflected form."""
    return (lambda x, other: _binary(name, x, other)), (lambda x, other: _binary(name, other, x))


def _comparison(direction: str) -> _Operator:
    return lambda x, other: _compare(direction, x, other)


def _float_function(name: str, docstring: str) -> Callable[[Tensor], Tensor]:
    def method(self: Tensor) -> Tensor:
        return elementwise(name, self._inexact())

    method.__doc__ = docstring
    return method


class Tensor:
    """A ranked tensor value with NumPy's operators, indexing and broadcasting.

    Each operation emits StableHLO at the ambient insertion point. The other operand may be a
    `Tensor`, a value, a number or an array, and dtypes combine as in NumPy 2. A size in `shape` is
    an int, or a 0-d `Tensor` that is weakly typed, like a Python int.
    """

    __array_ufunc__ = None  # Makes NumPy's scalars and arrays defer to our reflected operators.

    shape: Extents
    dtype: DType
    type: Any  # Stored, because a Tensor may be printed after its unused op has been erased.
    _ir_value: Value
    _is_weak = False  # Whether it takes the dtype of the other operand, as a Python number does.
    _interval: Interval | None = None  # The values that a weakly typed integer can have.

    def __init__(self, value: ValueLike | Tensor) -> None:
        if isinstance(value, Tensor):
            vars(self).update(vars(value))
            return
        self._ir_value = _ranked_value(value, "value")
        self.type = self._ir_value.type
        self.dtype = element_info(self.type.element_type, "value").dtype
        self.shape = sizes_of(keep_alive(self._ir_value, owner_state(enclosing_op())))

    @property
    def value(self) -> Value:
        """The `ir.Value`, to pass to the bindings' own builders."""
        return self._ir_value

    @property
    def ndim(self) -> int:
        """The number of dimensions."""
        return len(self.shape)

    @property
    def kind(self) -> str:
        """NumPy's kind of the dtype (`b`, `i`, `u`, `f` or `c`), also for `ml_dtypes` types."""
        return element_info(self.dtype).kind

    def __repr__(self) -> str:
        return f"<Tensor {self.type}>"

    def __bool__(self) -> NoReturn:
        raise TypeError("a Tensor has no value until the program runs: choose with where()")

    def __iter__(self) -> NoReturn:
        raise TypeError("a Tensor cannot be iterated over: index it")

    __add__, __radd__ = _operators("add")
    __sub__, __rsub__ = _operators("subtract")
    __mul__, __rmul__ = _operators("multiply")
    __truediv__, __rtruediv__ = _operators("divide")
    __floordiv__, __rfloordiv__ = _operators("floor_divide")
    __mod__, __rmod__ = _operators("mod")
    __rpow__ = _operators("power")[1]
    __matmul__, __rmatmul__ = _operators("matmul")
    __and__, __rand__ = _operators("and")
    __or__, __ror__ = _operators("or")
    __xor__, __rxor__ = _operators("xor")
    __lshift__, __rlshift__ = _operators("shift_left")
    __rshift__, __rrshift__ = _operators("shift_right")
    __lt__, __le__, __gt__, __ge__ = map(_comparison, ["LT", "LE", "GT", "GE"])
    __eq__, __ne__ = _comparison("EQ"), _comparison("NE")  # type: ignore[assignment]
    __hash__ = object.__hash__

    sqrt = _float_function("sqrt", "The square root.")
    exp = _float_function("exponential", "The exponential.")
    log = _float_function("log", "The natural logarithm.")
    sin = _float_function("sine", "The sine.")
    cos = _float_function("cosine", "The cosine.")
    tanh = _float_function("tanh", "The hyperbolic tangent.")

    def __pow__(self, other: Any) -> Tensor:
        if type(other) is int and other < 0 and self.kind in "biu":
            if not self._is_weak:
                raise ValueError(
                    "an integer tensor has no negative power: convert it with astype()"
                )
            other = float(other)
        if type(other) is int and other == 2 and self.kind != "b":
            return self * self
        return _binary("power", self, other)

    def __neg__(self) -> Tensor:
        return elementwise("negate", self) if self.kind in "fc" else 0 - self

    def __pos__(self) -> Tensor:
        return self

    def __invert__(self) -> Tensor:
        return elementwise("not", self)

    def __abs__(self) -> Tensor:
        return self if self.kind in "bu" else elementwise("abs", self, dtype=real_dtype(self.dtype))

    def maximum(self, other: Any) -> Tensor:
        """The elementwise maximum, which is NaN if either element is."""
        return _binary("maximum", self, other)

    def minimum(self, other: Any) -> Tensor:
        """The elementwise minimum, which is NaN if either element is."""
        return _binary("minimum", self, other)

    def where(self, if_true: Any, if_false: Any) -> Tensor:
        """Selects `if_true` where this tensor is true, and `if_false` elsewhere."""
        a, b = promote(if_true, if_false)
        result = elementwise("select", self.astype(np.bool_), a, b)
        return _within(result, hull(*interval_of(a), *interval_of(b)) if a.kind == "i" else None)

    def astype(self, dtype: Any) -> Tensor:
        """Converts to `dtype`. Converting to a real dtype drops the imaginary part."""
        wanted = element_info(dtype)
        if wanted.dtype == self.dtype:
            return from_value(self._ir_value, self.shape) if self._is_weak else self
        if wanted.kind == "b":
            return self != 0
        if wanted.kind == "c":  # Not every compiler has a `convert` to complex.
            parts = (part.astype(real_dtype(wanted.dtype)) for part in (self.real, self.imag))
            return elementwise("complex", *parts, dtype=wanted.dtype)
        return emit("convert", self.shape, wanted.dtype, self.real)

    def _inexact(self) -> Tensor:
        return self if self.kind in "fc" else promote(self, 1.0)[0]

    @property
    def real(self) -> Tensor:
        """The real part."""
        return elementwise("real", self, dtype=real_dtype(self.dtype)) if self.kind == "c" else self

    @property
    def imag(self) -> Tensor:
        """The imaginary part."""
        if self.kind != "c":
            return full(self.shape, 0, self.dtype)
        return elementwise("imag", self, dtype=real_dtype(self.dtype))

    def conj(self) -> Tensor:
        """The complex conjugate."""
        if self.kind != "c":
            return self
        return elementwise("complex", self.real, -self.imag, dtype=self.dtype)

    def sum(self, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
        """The sum over `axis`. Narrow dtypes are added in 32 bits, which an integer sum keeps."""
        wide = self.astype(accumulator_dtype(self.dtype))
        total = wide._reduce("add", 0, axis, keepdims)
        return total.astype(self.dtype) if self.kind == "f" else total

    def prod(self, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
        """The product over `axis`, in the dtype that `sum` has."""
        total = self.astype(accumulator_dtype(self.dtype))._reduce("multiply", 1, axis, keepdims)
        return total.astype(self.dtype) if self.kind == "f" else total

    def mean(self, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
        """The arithmetic mean over `axis`."""
        x = self._inexact()
        total = x.astype(accumulator_dtype(x.dtype)).sum(axis, keepdims=keepdims)
        for i in normalize_axes(
            axis, self.ndim
        ):  # One at a time, because their product may overflow.
            total = total / self.shape[i]
        return total.astype(x.dtype)

    def max(self, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
        """The largest element over `axis`, which is NaN if any element is."""
        return self._reduce("maximum", dtype_limits(self.dtype)[0], axis, keepdims)

    def min(self, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
        """The smallest element over `axis`, which is NaN if any element is."""
        return self._reduce("minimum", dtype_limits(self.dtype)[1], axis, keepdims)

    def any(self, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
        """Whether any element over `axis` is true."""
        return self.astype(np.bool_).astype(np.int32)._reduce("maximum", 0, axis, keepdims) > 0

    def all(self, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
        """Whether every element over `axis` is true."""
        return ~(~self.astype(np.bool_)).any(axis, keepdims=keepdims)

    def _reduce(self, name: str, start: Any, axis: Axes, keepdims: bool) -> Tensor:
        axes = sorted(normalize_axes(axis, self.ndim))
        kept = [i for i in range(self.ndim) if i not in axes]
        first = full((), start, self.dtype)
        [result] = reduce([self], [first], axes, lambda a, b: [elementwise(name, a, b)])
        shape = [1 if i in axes else size for i, size in enumerate(self.shape)]
        return result.broadcast_in_dim(shape, kept) if keepdims else result

    def transpose(self, *axes: Any) -> Tensor:
        """Permutes the dimensions into the order of `axes`. By default it reverses them."""
        given = axes[0] if len(axes) == 1 else axes or None
        order = normalize_axes(range(self.ndim)[::-1] if given is None else given, self.ndim)
        if len(order) != self.ndim:
            raise ValueError(f"axes must name each of {self.ndim} dimensions, got {order}")
        if order == sorted(order):
            return self
        return emit(
            "transpose", [self.shape[i] for i in order], self.dtype, self, permutation=order
        )

    @property
    def T(self) -> Tensor:
        """The tensor with its dimensions reversed."""
        return self.transpose()

    @property
    def mT(self) -> Tensor:
        """The tensor with its last two dimensions swapped."""
        return self.transpose([*range(self.ndim - 2), -1, -2])

    def reshape(self, *shape: Any) -> Tensor:
        """Gives the elements another shape, in row-major order. One size may be -1."""
        is_nested = len(shape) == 1 and isinstance(shape[0], (list, tuple))
        sizes = as_extents(shape[0] if is_nested else shape, minimum=-1)
        if inferred := [i for i, size in enumerate(sizes) if same_size(size, -1)]:
            rest = math.prod(size for i, size in enumerate(sizes) if i not in inferred)
            if len(inferred) > 1 or same_size(rest, 0):
                raise ValueError("shape may hold only one -1, and then no 0")
            sizes = (
                *sizes[: inferred[0]],
                math.prod(self.shape) // rest,
                *sizes[inferred[0] + 1 :],
            )
        if is_static(sizes) and is_static(self.shape):
            return emit("reshape", sizes, self.dtype, self)
        return emit("dynamic_reshape", sizes, self.dtype, self, shape_vector(sizes))

    def squeeze(self, axis: int | Iterable[int]) -> Tensor:
        """Removes the dimensions `axis`, each of which must have the static size 1."""
        axes = normalize_axes(axis, self.ndim)
        if not all(same_size(self.shape[i], 1) for i in axes):
            raise ValueError(f"axis {axes} must have size 1, got {self.type}")
        if is_static(self.shape):
            return self.reshape([size for i, size in enumerate(self.shape) if i not in axes])
        # IREE has no dynamic_reshape, so this is a sum. It starts at -0.0 to keep a zero's sign.
        zero = {"f": -0.0, "c": complex(-0.0, -0.0)}.get(self.kind, 0)
        return self._reduce("add", zero, axes, False)

    def broadcast_to(self, shape: Iterable[Extent]) -> Tensor:
        """Broadcasts to `shape`, as NumPy does."""
        sizes = as_extents(shape)
        if len(sizes) < self.ndim:
            raise ValueError(f"shape has fewer dimensions than {self.type}")
        return self.broadcast_in_dim(sizes, range(len(sizes) - self.ndim, len(sizes)))

    def broadcast_in_dim(self, shape: Iterable[Extent], axes: Iterable[int]) -> Tensor:
        """Broadcasts to `shape`, where dimension `i` becomes dimension `axes[i]`."""
        sizes = as_extents(shape)
        dims = normalize_axes(axes, len(sizes))
        kept = [
            i
            for i, (size, axis) in enumerate(zip(self.shape, dims, strict=True))
            if same_size(size, sizes[axis])
        ]
        if len(kept) == len(sizes) and dims == kept:
            return self
        if is_static(sizes) and is_static(self.shape):
            return emit("broadcast_in_dim", sizes, self.dtype, self, broadcast_dimensions=dims)
        known = {"known_nonexpanding_dimensions": kept} if kept else {}
        vector = shape_vector(sizes)
        return emit(
            "dynamic_broadcast_in_dim",
            sizes,
            self.dtype,
            self,
            vector,
            broadcast_dimensions=dims,
            **known,
        )

    def __getitem__(self, key: Any) -> Tensor:
        """Indexes with integers, slices, `None` and `...`. A 0-d `Tensor` index is clamped."""
        items = expand_ellipsis(key, self.ndim, self.type)
        picks = [item for item in items if item is not None]
        result = self._sliced([_range(*pair) for pair in zip(picks, self.shape, strict=True)])
        if dropped := [i for i, pick in enumerate(picks) if not isinstance(pick, slice)]:
            result = result.squeeze(dropped)
        kept, sizes = [x for x in items if x is None or isinstance(x, slice)], iter(result.shape)
        shape = [1 if item is None else next(sizes) for item in kept]
        return result.broadcast_in_dim(shape, [i for i, x in enumerate(kept) if x is not None])

    def _sliced(self, ranges: Sequence[Range]) -> Tensor:
        x = self
        if flipped := [i for i, r in enumerate(ranges) if r.step < 0]:
            x = emit("reverse", x.shape, x.dtype, x, dimensions=flipped)
        sizes, steps = [r.size for r in ranges], [abs(r.step) for r in ranges]
        if all(map(same_size, sizes, x.shape)) and set(steps) <= {1}:
            return x
        return sliced(x, [r.start for r in ranges], sizes, steps)


def elementwise(name: str, *operands: Tensor, dtype: Any = None, **attributes: Any) -> Tensor:
    """Broadcasts `operands` together, and emits the elementwise StableHLO op `name`."""
    shape, last = broadcast_shapes(*[x.shape for x in operands]), operands[-1]
    name = _ON_BOOLEANS.get(name, name) if last.kind == "b" else name
    broadcast = [x.broadcast_to(shape) for x in operands]
    result = emit(name, shape, last.dtype if dtype is None else dtype, *broadcast, **attributes)
    result._is_weak = result.kind != "b" and all(x._is_weak or x.kind == "b" for x in operands)
    return result


def _binary(name: str, left: Any, right: Any) -> Tensor:
    """Applies a binary operator. It refuses operands that promotion could wrap around."""
    operands = [as_operand(left), as_operand(right)]
    dtype = common_dtype(*operands, *[1.0] * (name == "divide"))
    if element_info(dtype).kind not in "iu":
        return _compute(name, *_converted(operands, dtype))
    if all(map(is_weak, operands)):
        interval = size_interval(name, *map(interval_of, operands))
        overflows = interval is not None and not interval.fits(dtype)
        if overflows or name in ("multiply", "power", "shift_left"):
            dtype = np.dtype(np.int64)
    else:
        interval = result_interval(name, *map(interval_of, operands))
    is_modular = name in _MODULAR and element_info(dtype).bits >= 32
    if not is_modular and not all(_fits(x, dtype) for x in operands):
        if dtype != np.uint64 and interval is not None and interval.fits(dtype):
            return _compute(name, *_converted(operands, np.int64)).astype(dtype)
        _require_fit(operands, dtype)
    return _within(_compute(name, *_converted(operands, dtype)), interval)


def _compute(name: str, a: Tensor, b: Tensor) -> Tensor:
    if name == "matmul":
        return _matmul(a, b)
    if name in ("floor_divide", "mod"):
        return _divmod(a, b)[name == "mod"]
    if name in ("maximum", "minimum") and a.kind == "c":  # StableHLO's would drop a NaN.
        return (a != a).where(a, (b != b).where(b, elementwise(name, a, b)))
    if name == "shift_right":
        name += "_logical" if a.kind == "u" else "_arithmetic"
    return elementwise(name, a, b)


def _compare(direction: str, x: Tensor, other: Any) -> Tensor:
    """Compares elementwise. Integers of any two dtypes are compared exactly."""
    other, holds = as_operand(other), getattr(operator, direction.lower())
    if x.kind not in "biu" or _kind(other) not in "biu":
        a, b = promote(x, other)
    elif type(other) is int and not hull(other).fits(x.dtype):
        return full(x.shape, holds(0, other), np.bool_)
    else:
        # No boolean is compared as such, because some compilers read true as -1.
        own = [v.dtype for v in (x, other) if not is_weak(v) and v.kind != "b"]
        both = hull(*interval_of(x), *interval_of(other))
        dtype = next(filter(both.fits, [*own, np.int32, np.int64, np.uint64]), None)
        if dtype is None:  # One is a uint64, and the other may be negative.
            signed, if_negative = (x, holds(-1, 0)) if x.kind == "i" else (other, holds(0, -1))
            as_unsigned = _compare(direction, *_converted([x, other], np.uint64))
            return as_unsigned | (signed < 0) if if_negative else as_unsigned & (signed >= 0)
        a, b = _converted([x, other], dtype)
    if a.kind == "c" and direction not in ("EQ", "NE"):
        raise TypeError("complex numbers have no order")
    attribute: Any = stablehlo.ComparisonDirectionAttr.get(direction)
    attributes = {"comparison_direction": attribute}
    if a.kind == "i":  # Without this, the refiner of jaxlib 0.8 folds the comparison as unsigned.
        attributes["compare_type"] = stablehlo.ComparisonTypeAttr.get("SIGNED")
    return elementwise("compare", a, b, dtype=np.bool_, **attributes)


def _divmod(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    """NumPy's quotient and remainder. NumPy rounds down, and StableHLO toward zero."""
    rest = elementwise("remainder", a, b)
    if a.kind == "f":
        whole = (b == 0).where(a / b, elementwise("round_nearest_afz", (a - rest) / b))
    else:
        whole = elementwise("divide", a, b)
    if a.kind == "u":
        return whole, rest
    is_rounded_up = (rest != 0) & ((rest < 0).where(b > 0, b < 0))
    return is_rounded_up.where(whole - 1, whole), is_rounded_up.where(rest + b, rest)


def _matmul(a: Tensor, b: Tensor) -> Tensor:
    if not (a.ndim and b.ndim):
        raise ValueError("the operands of @ must have at least one dimension")
    if b.ndim == 1:
        return _matmul(a, b[:, None]).squeeze(-1)
    if a.ndim == 1:
        return _matmul(a[None], b).squeeze(-2)
    (rows, inner), (other, columns) = a.shape[-2:], b.shape[-2:]
    if sizes_differ(inner, other):
        raise ValueError(f"@ needs matching inner sizes, got {a.type} and {b.type}")
    batch = broadcast_shapes(a.shape[:-2], b.shape[:-2])
    axes, rank = list(range(len(batch))), len(batch)
    return emit(
        "dot_general",
        (*batch, rows, columns),
        a.dtype,
        a.broadcast_to((*batch, rows, inner)),
        b.broadcast_to((*batch, other, columns)),
        dot_dimension_numbers=stablehlo.DotDimensionNumbers.get(axes, axes, [rank + 1], [rank]),
        # Accelerators would otherwise multiply in a narrower type.
        precision_config=ir.ArrayAttr.get([stablehlo.PrecisionAttr.get("HIGHEST")] * 2),
    )


def sliced(
    x: Tensor, starts: Sequence[Any], sizes: Sequence[Any], steps: Sequence[int] = ()
) -> Tensor:
    """The block of `sizes` elements at `starts`, which must lie inside `x`."""
    steps = list(steps or [1] * x.ndim)
    spans = [
        n if step == 1 else larger((n - 1) * step + 1, 0)
        for n, step in zip(sizes, steps, strict=True)
    ]
    if is_static((*x.shape, *sizes)):
        if is_static(starts):
            limits = [start + span for start, span in zip(starts, spans, strict=True)]
            return emit(
                "slice",
                sizes,
                x.dtype,
                x,
                start_indices=list(starts),
                limit_indices=limits,
                strides=steps,
            )
        corner = [as_tensor(start, np.int32) for start in starts]
        return emit("dynamic_slice", spans, x.dtype, x, *corner, slice_sizes=spans)[
            tuple(slice(None, None, s) for s in steps)
        ]
    if not is_static(starts) and set(steps) != {1}:
        return sliced(sliced(x, starts, spans), [0] * x.ndim, sizes, steps)
    first, span, stride = promote(*map(shape_vector, (starts, spans, steps)))
    # If the start depends on data, XLA's refiner needs the limit in the form `start + sizes`.
    limit = span if all(same_size(start, 0) for start in starts) else first + span
    return emit("real_dynamic_slice", sizes, x.dtype, x, first, limit, stride)


def _range(pick: Any, size: Extent) -> Range:
    if not isinstance(pick, slice):
        return index_range(as_extent(pick, "index"), size)
    start, stop = (
        None if bound is None else as_extent(bound, "a slice's bound")
        for bound in (pick.start, pick.stop)
    )
    return slice_range(start, stop, pick.step, size)


def sizes_of(value: Value) -> Extents:
    """The sizes of `value`, with a `get_dimension_size` emitted for each dynamic one.

    They are not read on first use, because a size read inside a loop is not visible after it.
    """
    dims: Any = dims_of(value.type) or ()
    if is_static(dims):
        return tuple(dims)
    with building(None, None):
        sizes: Any = dimension_sizes(value, dims)
    return tuple(
        s if isinstance(s, int) else weakly_typed(from_value(s, ()), _SIZES) for s in sizes
    )


def _ranked_value(item: Any, name: str) -> Value:
    context = context_at(None)
    require_dialect(context)
    value = as_value(item, name, context)
    if dims_of(value.type) is None:
        raise TypeError(f"{name} must be a ranked tensor, got {value.type}")
    return value


def from_value(value: Value, shape: Iterable[Extent]) -> Tensor:
    """Wraps a value whose sizes the caller knows to be `shape`, without reading them again."""
    tensor = Tensor.__new__(Tensor)
    tensor._ir_value, tensor.shape = value, tuple(shape)
    for size in tensor.shape:
        if isinstance(size, Tensor):  # A value that serves as a size is in the range of sizes.
            _within(size, _SIZES)
    tensor.type = value.type
    tensor.dtype = element_info(tensor.type.element_type).dtype
    op = defining_op(value)
    keep_alive(value, None if op is None else owner_state(op))
    return tensor


def refine_shape(x: Tensor, shape: Iterable[Extent | None]) -> Tensor:
    """Returns `x` with the sizes that the caller knows it to have. None keeps a size."""
    pairs = zip(x.shape, shape, strict=True)
    sizes = [old if new is None or isinstance(old, int) else new for old, new in pairs]
    if type_for(sizes, x.dtype) == type_for(x.shape, x.dtype):
        return from_value(x.value, sizes)
    return emit("convert", sizes, x.dtype, x)


def emit(
    name: str, shape: Iterable[Extent], dtype: Any, *operands: Tensor, **attributes: Any
) -> Tensor:
    """Emits the StableHLO op `name`, whose one result has `shape` and `dtype`."""
    context, shape = context_at(None), tuple(shape)
    for operand in operands:
        require_context(operand.type, context, "a Tensor")
    values = [operand.value for operand in operands]
    return from_value(emit_op(name, type_for(shape, dtype), values, attributes), shape)


def reduce(
    inputs: Sequence[Tensor],
    starts: Sequence[Tensor],
    axes: Sequence[int],
    combine: Callable[..., Sequence[Tensor]],
) -> list[Tensor]:
    """Emits `stablehlo.reduce`. `combine` takes N accumulators and then N elements."""
    shape = [size for i, size in enumerate(inputs[0].shape) if i not in axes]
    types = [type_for(shape, start.dtype) for start in starts]
    operands, initial_values = [x.value for x in inputs], [x.value for x in starts]
    with building(None, None):
        op = stablehlo.ReduceOp(types, operands, initial_values, list(axes))
        block = op.regions[0].blocks.append(*[start.type for start in starts] * 2)
        with ir.InsertionPoint(block):
            stablehlo.return_([x.value for x in combine(*map(Tensor, block.arguments))])
    return [from_value(result, shape) for result in op.results]


def full(shape: Iterable[Extent], value: Any, dtype: Any) -> Tensor:
    """A tensor whose every element is the number `value`."""
    sizes: Extents = tuple(shape)
    number = np.broadcast_to(as_array(value, dtype), sizes if is_static(sizes) else ())
    return as_tensor(number).broadcast_to(sizes)


def as_tensor(item: Any, dtype: Any = None, name: str = "an operand") -> Tensor:
    """Converts a `Tensor`, a value, a number or an array to a `Tensor`, of `dtype` if given."""
    if is_value(item):
        tensor = item if isinstance(item, Tensor) else Tensor(_ranked_value(item, name))
        return tensor if dtype is None else tensor.astype(dtype)
    array = as_array(item, dtype, name)
    return emit(
        "constant", array.shape, array.dtype, value=make_dense(array, None, context_at(None))
    )


def as_operand(item: Any, name: str = "an operand") -> Any:
    """Returns a Python number as it is, and anything else as a `Tensor`."""
    # No subclass counts: `np.float64` is a `float`, but it has a dtype.
    return item if type(item) in (bool, int, float, complex) else as_tensor(item, name=name)


def is_weak(operand: Any) -> bool:
    """Whether a Python number or a `Tensor` takes the dtype of the other operand."""
    return not isinstance(operand, Tensor) or operand._is_weak


def weakly_typed(x: Tensor, interval: Interval | None = None) -> Tensor:
    """A weakly typed `Tensor` for the value of `x`, which the caller knows to be in `interval`."""
    result = from_value(x.value, x.shape)
    result._is_weak = True
    return _within(result, interval)


def interval_of(operand: Any) -> Interval:
    """The values that a Python int or an integer `Tensor` can have."""
    if not isinstance(operand, Tensor):
        return hull(int(operand))
    return operand._interval or Interval.of_dtype(operand.dtype)


def _within(x: Tensor, interval: Interval | None) -> Tensor:
    """Records that `x`, if it is a weakly typed integer, lies in `interval`. Returns `x`."""
    if x._is_weak and x.kind == "i" and interval is not None:
        x._interval = interval_of(x).intersection(interval)
    return x


def _kind(operand: Any) -> str:
    return operand.kind if isinstance(operand, Tensor) else np.dtype(type(operand)).kind


def common_dtype(*operands: Any) -> DType:
    """The dtype to which Python numbers and `Tensor`s are promoted."""
    strong = [x.dtype for x in operands if not is_weak(x)]
    dtype = result_dtype(strong, map(_kind, operands))
    if not strong and dtype == np.int32 and not all(interval_of(x).fits(dtype) for x in operands):
        return np.dtype(np.int64)  # Such as a product of sizes.
    return dtype


def promote(*items: Any) -> list[Tensor]:
    """Converts `items` to `Tensor`s of their common dtype. It refuses to wrap an integer around."""
    operands = [as_operand(item) for item in items]
    dtype = common_dtype(*operands)
    _require_fit(operands, dtype)
    return _converted(operands, dtype)


def convert_checked(operand: Any, dtype: Any, name: str) -> Tensor:
    """Converts to `dtype`, and refuses a constant or a dynamic size that may not fit it."""
    if dtype is not None and isinstance(operand, Tensor) and operand._is_weak:
        _require_fit([operand], element_info(dtype).dtype, name)
    return as_tensor(operand, dtype, name)


def _fits(operand: Any, dtype: DType) -> bool:
    """Whether a `Tensor` converts without wrapping. A Python number is checked when converted."""
    are_integers = _kind(operand) in "iu" and element_info(dtype).kind in "iu"
    return not (are_integers and isinstance(operand, Tensor)) or interval_of(operand).fits(dtype)


def _require_fit(operands: Sequence[Any], dtype: DType, name: str = "an operand") -> None:
    for operand in operands:
        if not _fits(operand, dtype):
            low, high = interval_of(operand)
            raise ValueError(
                f"{name} is only known to lie between {low} and {high}, which does not fit "
                f"{dtype}: choose a dtype with astype()"
            )


def _converted(operands: Sequence[Any], dtype: Any) -> list[Tensor]:
    """The operands as `Tensor`s of `dtype`, which are weakly typed if all of the operands are."""
    tensors, stay_weak = [], all(map(is_weak, operands))
    for operand in operands:
        with np.errstate(over="ignore"):  # As in NumPy, a Python float may overflow to infinity.
            is_float = isinstance(operand, (float, complex))
            tensor = as_tensor(np.array(operand).astype(dtype) if is_float else operand, dtype)
        if stay_weak:
            tensor = weakly_typed(tensor, interval_of(operand) if tensor.kind == "i" else None)
        tensors.append(tensor)
    return tensors


def as_extent(size: Any, name: str, *, minimum: int = arguments.INT64_MIN) -> Any:
    """Checks a size or an index, and returns it as an int or a 0-d `Tensor`."""
    if not is_value(size):
        return arguments.integer(size, name, minimum=minimum)
    tensor = as_tensor(size, name=name)
    if tensor.ndim or tensor.kind not in "iu":
        raise TypeError(f"{name} must be an integer or a 0-d integer tensor, got {tensor.type}")
    return tensor if tensor._is_weak else saturate_to_int32(tensor)


def as_extents(sizes: Any, name: str = "shape", *, minimum: int = 0) -> Extents:
    """Checks a shape, and returns each size as an int or a 0-d `Tensor`."""
    return tuple(as_extent(size, name, minimum=minimum) for size in arguments.sequence(sizes, name))


def saturate_to_int32(x: Tensor) -> Tensor:
    """Converts integers to int32. One that does not fit is clamped, so that it does not wrap."""
    if x.dtype.itemsize >= 4 and x.dtype != np.int32:
        x = x.minimum(MAX_EXTENT).maximum(0 if x.kind == "u" else -MAX_EXTENT)
    return x.astype(np.int32)


def shape_vector(sizes: Iterable[Extent]) -> Tensor:
    """Packs sizes into the 1-d tensor that StableHLO's dynamic ops take."""
    with building(None, None):
        return Tensor(stack_sizes([s if isinstance(s, int) else s.value for s in sizes]))


def widened(x: Tensor) -> Tensor:
    """Converts a float narrower than 32 bits to float32, and returns anything else as it is."""
    return x.astype(np.float32) if x.kind == "f" and x.dtype.itemsize < 4 else x
