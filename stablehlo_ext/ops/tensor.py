"""A value with NumPy's operators and broadcasting: the vocabulary of decompositions."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NoReturn, TypeAlias

import ml_dtypes
import numpy as np

from stablehlo_ext._bindings import Value, defining_op, ir, stablehlo
from stablehlo_ext.attributes.casting import as_array
from stablehlo_ext.attributes.literals import make_dense
from stablehlo_ext.core import arguments
from stablehlo_ext.core.context import (
    context_at,
    enclosing_op,
    require_context,
    require_dialect,
    resolve_location,
)
from stablehlo_ext.core.diagnostics import mlir_diagnostics
from stablehlo_ext.core.lifetime import keep_alive, record_of
from stablehlo_ext.core.operations import ValueLike, as_value
from stablehlo_ext.ops.sizes import is_value, stack_sizes
from stablehlo_ext.types.dims import dims_of, tensor_type
from stablehlo_ext.types.dtypes import dtype_to_ir_type, element_info, is_numpys_own

# A size. Two dynamic sizes are known to be equal when they are the same object.
Extent: TypeAlias = "int | Tensor"
Shape: TypeAlias = tuple[Any, ...]
Axes: TypeAlias = int | Iterable[int] | None
DType: TypeAlias = np.dtype[Any]

_KINDS = "biufc"
_NUMBERS = (bool, int, float, complex)  # Exactly these: a NumPy float is a float too.
_ON_BOOLEANS = {"add": "or", "multiply": "and", "maximum": "or", "minimum": "and"}


def _operator(
    compute: Callable[[Tensor, Tensor], Tensor],
    prepare: Callable[..., list[Tensor]],
    *,
    reflected: bool = False,
) -> Callable[[Tensor, Any], Tensor]:
    def method(self: Tensor, other: Any) -> Tensor:
        operands = prepare(self, other)
        return compute(*operands[::-1]) if reflected else compute(*operands)

    return method


def _operators(
    compute: Callable[[Tensor, Tensor], Tensor] | str,
    prepare: Callable[..., list[Tensor]] = lambda *items: promote(*items),
) -> tuple[Callable[[Tensor, Any], Tensor], Callable[[Tensor, Any], Tensor]]:
    function = functools.partial(elementwise, compute) if isinstance(compute, str) else compute
    return _operator(function, prepare), _operator(function, prepare, reflected=True)


def _comparison(direction: str) -> Callable[[Tensor, Any], Tensor]:
    def compare(a: Tensor, b: Tensor) -> Tensor:
        if a.kind == "c" and direction not in ("EQ", "NE"):
            raise TypeError("complex numbers have no order")
        if a.kind == "b":  # Some compilers read true as -1.
            a, b = a.astype(np.int32), b.astype(np.int32)
        attribute = stablehlo.ComparisonDirectionAttr.get(direction)
        return elementwise("compare", a, b, dtype=np.bool_, comparison_direction=attribute)

    return _operator(compare, _without_wrapping)


def _without_wrapping(x: Tensor, other: Any) -> list[Tensor]:
    """Promoted, where a Python int or a size need not fit the other side's narrow integers."""
    items = [x, other if type(other) in _NUMBERS else as_tensor(other)]
    if any(type(item) is int or getattr(item, "_is_weak", False) for item in items):
        for i, item in enumerate(items):
            if isinstance(item, Tensor) and item.kind in "iu" and not item._is_weak:
                wide = np.promote_types(
                    item.dtype if is_numpys_own(item.dtype) else np.int8, np.int32
                )
                items[i] = item if wide.kind == "f" else item.astype(wide)
    return promote(*items)


def _as_quotient(x: Tensor, other: Any) -> list[Tensor]:
    """Promoted to floats in one step, so that no integer is narrowed on the way."""
    return promote(x, other, 1.0)[:2]


def _exactly(x: Tensor, other: Any) -> list[Tensor]:
    """Promoted for a product or a power, which of two sizes may need 64 bits."""
    operands = promote(x, other)
    if all(item._is_weak and item.kind == "i" for item in operands):
        operands = [item.astype(np.int64) for item in operands]
        for item in operands:
            item._is_weak = True
    return operands


def _function(name: str, text: str) -> Callable[[Tensor], Tensor]:
    def method(self: Tensor) -> Tensor:
        return elementwise(name, self._inexact())

    method.__doc__ = text
    return method


def elementwise(name: str, *operands: Tensor, dtype: Any = None, **attributes: Any) -> Tensor:
    """The StableHLO op `name`, on operands that are first broadcast together."""
    shape, last = broadcast_shapes(*[x.shape for x in operands]), operands[-1]
    name = _ON_BOOLEANS.get(name, name) if last.kind == "b" else name
    broadcast = [x.broadcast_to(shape) for x in operands]
    result = emit(name, shape, last.dtype if dtype is None else dtype, *broadcast, **attributes)
    result._is_weak = result.kind != "b" and all(x._is_weak or x.kind == "b" for x in operands)
    return result


def _divmod(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    """StableHLO's division rounds toward zero, and NumPy's down."""
    rest = elementwise("remainder", a, b)
    if a.kind == "f":
        whole = (b == 0).where(a / b, elementwise("round_nearest_afz", (a - rest) / b))
    else:
        whole = elementwise("divide", a, b)
    if a.kind == "u":
        return whole, rest
    is_off = (rest != 0) & ((rest < 0).where(b > 0, b < 0))
    return is_off.where(whole - 1, whole), is_off.where(rest + b, rest)


def _shift_right(a: Tensor, b: Tensor) -> Tensor:
    return elementwise("shift_right_logical" if a.kind == "u" else "shift_right_arithmetic", a, b)


def _matmul(a: Tensor, b: Tensor) -> Tensor:
    if not (a.ndim and b.ndim):
        raise ValueError("@ takes no 0-d tensor")
    if b.ndim == 1:
        return _matmul(a, b[:, None]).squeeze(-1)
    if a.ndim == 1:
        return _matmul(a[None], b).squeeze(-2)
    (rows, inner), (other, columns) = a.shape[-2:], b.shape[-2:]
    if isinstance(inner, int) and isinstance(other, int) and inner != other:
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


class Tensor:
    """A ranked tensor value with NumPy's operators, indexing and broadcasting.

    Each operation emits StableHLO at the ambient insertion point. The other operand may be a
    `Tensor`, a value, a number or an array, and dtypes combine as in NumPy 2. An entry of `shape`
    is an int, or a 0-d `Tensor` that combines like a Python int.
    """

    __array_ufunc__ = None  # Makes NumPy's scalars and arrays leave an operator to us.

    shape: Shape
    dtype: DType
    type: Any  # Read once: an op that nothing uses is erased, and its Tensor may still be printed.
    _ir_value: Value
    _is_weak = False  # Whether it takes the dtype of the other operand, as a Python number does.

    def __init__(self, value: ValueLike | Tensor) -> None:
        if isinstance(value, Tensor):
            vars(self).update(vars(value))
            return
        context = context_at(None)
        require_dialect(context)
        self._ir_value = as_value(value, "value", context)
        self.type = self._ir_value.type
        if dims_of(self.type) is None:
            raise TypeError(f"value must be a ranked tensor, got {self.type}")
        self.dtype = element_info(self.type.element_type, "value").dtype
        self.shape = sizes_of(keep_alive(self._ir_value, record_of(enclosing_op())))

    @property
    def value(self) -> Value:
        """The value, for the bindings' own builders."""
        return self._ir_value

    @property
    def ndim(self) -> int:
        """The number of dimensions."""
        return len(self.shape)

    @property
    def kind(self) -> str:
        """NumPy's letter for the dtype, also for narrow ones. It is `b`, `i`, `u`, `f` or `c`."""
        return element_info(self.dtype).kind

    def __repr__(self) -> str:
        return f"<Tensor {self.type}>"

    def __bool__(self) -> NoReturn:
        raise TypeError("a Tensor has no value until the program runs: choose with where()")

    def __iter__(self) -> NoReturn:
        raise TypeError("a Tensor cannot be iterated over: index it")

    __add__, __radd__ = _operators("add")
    __sub__, __rsub__ = _operators("subtract")
    __mul__, __rmul__ = _operators("multiply", _exactly)
    __truediv__, __rtruediv__ = _operators("divide", _as_quotient)
    __floordiv__, __rfloordiv__ = _operators(lambda a, b: _divmod(a, b)[0])
    __mod__, __rmod__ = _operators(lambda a, b: _divmod(a, b)[1])
    __rpow__ = _operators("power", _exactly)[1]
    __matmul__, __rmatmul__ = _operators(_matmul)
    __and__, __rand__ = _operators("and")
    __or__, __ror__ = _operators("or")
    __xor__, __rxor__ = _operators("xor")
    __lshift__, __rlshift__ = _operators("shift_left")
    __rshift__, __rrshift__ = _operators(_shift_right)
    __lt__, __le__, __gt__, __ge__ = map(_comparison, ["LT", "LE", "GT", "GE"])
    __eq__, __ne__ = _comparison("EQ"), _comparison("NE")  # type: ignore[assignment]
    __hash__ = object.__hash__

    sqrt = _function("sqrt", "The square root.")
    exp = _function("exponential", "e to this power.")
    log = _function("log", "The natural logarithm.")
    sin = _function("sine", "The sine.")
    cos = _function("cosine", "The cosine.")
    tanh = _function("tanh", "The hyperbolic tangent.")

    def __pow__(self, other: Any) -> Tensor:
        if type(other) is int and other < 0 and self.kind in "biu":
            if not self._is_weak:
                raise ValueError(
                    "an integer tensor has no negative power: convert it with astype()"
                )
            other = float(other)
        base, exponent = _exactly(self, other)
        return (
            base * base
            if type(other) is int and other == 2
            else elementwise("power", base, exponent)
        )

    def __neg__(self) -> Tensor:
        return elementwise("negate", self) if self.kind in "fc" else 0 - self

    def __pos__(self) -> Tensor:
        return self

    def __invert__(self) -> Tensor:
        return elementwise("not", self)

    def __abs__(self) -> Tensor:
        return self if self.kind in "bu" else elementwise("abs", self, dtype=real_dtype(self.dtype))

    def maximum(self, other: Any) -> Tensor:
        """The larger of each pair, or NaN."""
        return elementwise("maximum", *promote(self, other))

    def minimum(self, other: Any) -> Tensor:
        """The smaller of each pair, or NaN."""
        return elementwise("minimum", *promote(self, other))

    def where(self, if_true: Any, if_false: Any) -> Tensor:
        """`numpy.where`, with this as the condition."""
        return elementwise("select", self.astype(np.bool_), *promote(if_true, if_false))

    def astype(self, dtype: Any) -> Tensor:
        """Converted to `dtype`. A complex number loses its imaginary part to a real type."""
        wanted = element_info(dtype)
        if wanted.dtype == self.dtype:
            return from_value(self._ir_value, self.shape) if self._is_weak else self
        if wanted.kind == "b":
            return self != 0
        if wanted.kind == "c":  # By parts, which every compiler takes.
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
        """The sum. Anything narrower than 32 bits is added up in 32, and integers stay so."""
        wide = self._widened()
        total = wide._reduce("add", 0, axis, keepdims)
        return total.astype(self.dtype) if self.kind == "f" else total

    def prod(self, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
        """The product, in the dtype that `sum` would have."""
        total = self._widened()._reduce("multiply", 1, axis, keepdims)
        return total.astype(self.dtype) if self.kind == "f" else total

    def mean(self, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
        """The arithmetic mean."""
        x = self._inexact()
        total = x._widened().sum(axis, keepdims=keepdims)
        for i in self._axes(axis):  # One at a time, because their product may overflow.
            total = total / self.shape[i]
        return total.astype(x.dtype)

    def max(self, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
        """The largest entry, or NaN."""
        return self._reduce("maximum", self._limits()[0], axis, keepdims)

    def min(self, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
        """The smallest entry, or NaN."""
        return self._reduce("minimum", self._limits()[1], axis, keepdims)

    def any(self, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
        """Whether any entry is true."""
        return self.astype(np.bool_).astype(np.int32)._reduce("maximum", 0, axis, keepdims) > 0

    def all(self, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
        """Whether every entry is true."""
        return ~(~self.astype(np.bool_)).any(axis, keepdims=keepdims)

    def _widened(self) -> Tensor:
        if element_info(self.dtype).bits >= 32:
            return self
        return self.astype(
            {"f": np.float32, "c": np.complex64, "u": np.uint32}.get(self.kind, np.int32)
        )

    def _limits(self) -> tuple[Any, Any]:
        if self.kind == "c":
            raise TypeError("complex numbers have no order")
        if self.kind == "b":
            return False, True
        if self.kind == "f" and np.isinf(np.array(np.inf).astype(self.dtype)):
            return -np.inf, np.inf
        info: Any = ml_dtypes.finfo if self.kind == "f" else ml_dtypes.iinfo
        return info(self.dtype).min, info(self.dtype).max

    def _axes(self, axis: Axes, rank: int | None = None) -> list[int]:
        rank = self.ndim if rank is None else rank
        given = range(rank) if axis is None else axis if isinstance(axis, Iterable) else [axis]
        return list(
            np.lib.array_utils.normalize_axis_tuple(arguments.integers(given, "axis"), rank)
        )

    def _reduce(self, name: str, start: Any, axis: Axes, keepdims: bool) -> Tensor:
        axes = sorted(self._axes(axis))
        kept = [i for i in range(self.ndim) if i not in axes]
        first = full((), start, self.dtype)
        [result] = reduce([self], [first], axes, lambda a, b: [elementwise(name, a, b)])
        shape = [1 if i in axes else size for i, size in enumerate(self.shape)]
        return result.broadcast_in_dim(shape, kept) if keepdims else result

    def transpose(self, *axes: Any) -> Tensor:
        """With its dimensions in the order of `axes`, by default the opposite one."""
        given = axes[0] if len(axes) == 1 else axes or None
        order = self._axes(range(self.ndim)[::-1] if given is None else given)
        if len(order) != self.ndim:
            raise ValueError(f"axes must name each of {self.ndim} dimensions, got {order}")
        if order == sorted(order):
            return self
        return emit(
            "transpose", [self.shape[i] for i in order], self.dtype, self, permutation=order
        )

    @property
    def T(self) -> Tensor:
        """With its dimensions in the opposite order."""
        return self.transpose()

    @property
    def mT(self) -> Tensor:
        """With its last two dimensions swapped."""
        return self.transpose([*range(self.ndim - 2), -1, -2])

    def reshape(self, *shape: Any) -> Tensor:
        """The same entries in row-major order, with other sizes. One of them may be -1."""
        is_nested = len(shape) == 1 and isinstance(shape[0], (list, tuple))
        sizes = as_shape(shape[0] if is_nested else shape, minimum=-1)
        if open_ := [i for i, size in enumerate(sizes) if same_size(size, -1)]:
            rest = math.prod(size for i, size in enumerate(sizes) if i not in open_)
            if len(open_) > 1 or same_size(rest, 0):
                raise ValueError("shape may hold one -1, and no 0 beside it")
            sizes = (*sizes[: open_[0]], math.prod(self.shape) // rest, *sizes[open_[0] + 1 :])
        if is_static(sizes) and is_static(self.shape):
            return emit("reshape", sizes, self.dtype, self)
        return emit("dynamic_reshape", sizes, self.dtype, self, shape_vector(sizes))

    def squeeze(self, axis: int | Iterable[int]) -> Tensor:
        """Without the dimensions `axis`, whose size must be the static 1."""
        axes = self._axes(axis)
        if not all(same_size(self.shape[i], 1) for i in axes):
            raise ValueError(f"axis {axes} must have size 1, got {self.type}")
        if is_static(self.shape):
            return self.reshape([size for i, size in enumerate(self.shape) if i not in axes])
        # IREE has no dynamic_reshape. Adding -0.0 changes no number.
        zero = {"f": -0.0, "c": complex(-0.0, -0.0)}.get(self.kind, 0)
        return self._reduce("add", zero, axes, False)

    def broadcast_to(self, shape: Iterable[Extent]) -> Tensor:
        """Repeated to fill `shape`."""
        sizes = as_shape(shape)
        if len(sizes) < self.ndim:
            raise ValueError(f"shape has fewer dimensions than {self.type}")
        return self.broadcast_in_dim(sizes, range(len(sizes) - self.ndim, len(sizes)))

    def broadcast_in_dim(self, shape: Iterable[Extent], axes: Iterable[int]) -> Tensor:
        """Repeated to fill `shape`, with dimension `i` as dimension `axes[i]`."""
        sizes = as_shape(shape)
        places = self._axes(axes, len(sizes))
        kept = [
            i
            for i, (size, axis) in enumerate(zip(self.shape, places, strict=True))
            if same_size(size, sizes[axis])
        ]
        if len(kept) == len(sizes) and places == kept:
            return self
        if is_static(sizes) and is_static(self.shape):
            return emit("broadcast_in_dim", sizes, self.dtype, self, broadcast_dimensions=places)
        known = {"known_nonexpanding_dimensions": kept} if kept else {}
        vector = shape_vector(sizes)
        return emit(
            "dynamic_broadcast_in_dim",
            sizes,
            self.dtype,
            self,
            vector,
            broadcast_dimensions=places,
            **known,
        )

    def __getitem__(self, key: Any) -> Tensor:
        """Integers, slices, `None` and `...`. A 0-d `Tensor` as an index is kept in range."""
        entries = list(key) if isinstance(key, tuple) else [key]
        given = sum(entry is not None and entry is not ... for entry in entries)
        gaps = [i for i, entry in enumerate(entries) if entry is ...] or [len(entries)]
        if given > self.ndim or len(gaps) > 1:
            raise IndexError(f"too many indices for {self.type}")
        entries[gaps[0] : gaps[0] + 1] = [slice(None)] * (self.ndim - given)
        picks = [entry for entry in entries if entry is not None]
        result = self._sliced([_range(*pair) for pair in zip(picks, self.shape, strict=True)])
        if dropped := [i for i, pick in enumerate(picks) if not isinstance(pick, slice)]:
            result = result.squeeze(dropped)
        left, sizes = [e for e in entries if e is None or isinstance(e, slice)], iter(result.shape)
        shape = [1 if entry is None else next(sizes) for entry in left]
        return result.broadcast_in_dim(shape, [i for i, e in enumerate(left) if e is not None])

    def _sliced(self, ranges: Sequence[tuple[Extent, Extent, int]]) -> Tensor:
        x = self
        if flipped := [i for i, (_, _, step) in enumerate(ranges) if step < 0]:
            x = emit("reverse", x.shape, x.dtype, x, dimensions=flipped)
        if all(
            same_size(r[1], size) and abs(r[2]) == 1
            for r, size in zip(ranges, x.shape, strict=True)
        ):
            return x
        starts, sizes, steps = (
            [r[0] for r in ranges],
            [r[1] for r in ranges],
            [abs(r[2]) for r in ranges],
        )
        return sliced(x, starts, sizes, steps)


def sliced(
    x: Tensor, starts: Sequence[Any], sizes: Sequence[Any], steps: Sequence[int] = ()
) -> Tensor:
    """The block of `sizes` entries at `starts`, which must lie inside `x`."""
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
    # XLA's refiner knows a slice whose start depends on data only in the form `start + sizes`.
    first = shape_vector(starts)
    if not is_static(starts) and set(steps) != {1}:
        return sliced(sliced(x, starts, spans), [0] * x.ndim, sizes, steps)
    return emit(
        "real_dynamic_slice",
        sizes,
        x.dtype,
        x,
        first,
        first + shape_vector(spans),
        shape_vector(steps),
    )


def _range(pick: Any, size: Any) -> tuple[Extent, Extent, int]:
    """The start, count and step of one index. A negative step counts in the reversed dimension."""
    if not isinstance(pick, slice):
        [index] = as_shape([pick], "index", minimum=arguments.INT64_MIN)
        if isinstance(index, Tensor):
            return (index < 0).where(index + size, index).minimum(size - 1).maximum(0), 1, 1
        if isinstance(size, int) and not -size <= index < size:
            raise IndexError(f"index {index} is out of range for size {size}")
        return index + size if index < 0 else index, 1, 1
    step = 1 if pick.step is None else arguments.integer(pick.step, "a slice's step")
    if not step:
        raise ValueError("a slice's step must not be 0")

    def position(bound: Any, default: Extent) -> Any:
        if bound is None:
            return default
        [bound] = as_shape([bound], "a slice's bound", minimum=arguments.INT64_MIN)
        bound = bound if step > 0 else -1 - bound
        if isinstance(bound, Tensor):
            return (bound < 0).where((bound + size).maximum(0), bound.minimum(size))
        bound = bound if isinstance(size, int) else max(1 - 2**31, min(bound, 2**31 - 1))
        return larger(bound + size, 0) if bound < 0 else bound and smaller(bound, size)

    start, stop = position(pick.start, 0), position(pick.stop, size)
    span = stop if same_size(start, 0) else larger(stop - start, 0)
    return start, span if abs(step) == 1 else (span + abs(step) - 1) // abs(step), step


def sizes_of(value: Value) -> Shape:
    """Read at once: a size that was first read inside a loop would be of no use after it."""

    def read(axis: int) -> Tensor:
        size = from_value(stablehlo.get_dimension_size(value, axis), ())
        size._is_weak = True
        return size

    return tuple(
        d if isinstance(d, int) else read(i) for i, d in enumerate(dims_of(value.type) or ())
    )


def from_value(value: Value, shape: Iterable[Extent]) -> Tensor:
    """A Tensor whose sizes are known to be `shape`, so that nothing need broadcast it."""
    tensor = Tensor.__new__(Tensor)
    tensor._ir_value, tensor.shape = value, tuple(shape)
    tensor.type = value.type
    tensor.dtype = element_info(tensor.type.element_type).dtype
    op = defining_op(value)
    keep_alive(value, None if op is None else record_of(op))
    return tensor


def assume(x: Tensor, shape: Iterable[Extent | None]) -> Tensor:
    """`x`, with the sizes that the caller knows it to have. None leaves a size as it is."""
    pairs = zip(x.shape, shape, strict=True)
    sizes = [old if new is None or isinstance(old, int) else new for old, new in pairs]
    if type_for(sizes, x.dtype) == type_for(x.shape, x.dtype):
        return from_value(x.value, sizes)
    return emit("convert", sizes, x.dtype, x)


def type_for(shape: Iterable[Extent], dtype: Any) -> ir.Type:
    return tensor_type([s if isinstance(s, int) else None for s in shape], dtype_to_ir_type(dtype))


def emit(
    name: str, shape: Iterable[Extent], dtype: Any, *operands: Tensor, **attributes: Any
) -> Tensor:
    """Any StableHLO op with one result. An int is an `i64`, and a list of them an `array<i64>`."""
    context, shape = context_at(None), tuple(shape)
    for operand in operands:
        require_context(operand.type, context, "a Tensor")
    for key, entry in attributes.items():
        if isinstance(entry, list):
            attributes[key] = ir.DenseI64ArrayAttr.get(entry)
        elif isinstance(entry, int):
            attributes[key] = ir.IntegerAttr.get(ir.IntegerType.get_signless(64), entry)
    values = [operand.value for operand in operands]
    op = ir.Operation.create(
        f"stablehlo.{name}",
        [type_for(shape, dtype)],
        values,
        attributes,
        loc=resolve_location(None, context),
    )
    try:
        op.verify()
    except ir.MLIRError:
        cause = mlir_diagnostics(op)[0].message
        op.erase()
        raise ValueError(
            f"cannot {name} {', '.join(str(v.type) for v in values)}: {cause}"
        ) from None
    return from_value(op.result, shape)


def reduce(
    inputs: Sequence[Tensor],
    starts: Sequence[Tensor],
    axes: Sequence[int],
    combine: Callable[..., Sequence[Tensor]],
) -> list[Tensor]:
    """`stablehlo.reduce`. `combine` takes N accumulators and then N entries."""
    shape = [size for i, size in enumerate(inputs[0].shape) if i not in axes]
    types = [type_for(shape, start.dtype) for start in starts]
    op = stablehlo.ReduceOp(types, [x.value for x in inputs], [x.value for x in starts], list(axes))
    block = op.regions[0].blocks.append(*[start.type for start in starts] * 2)
    with ir.InsertionPoint(block):
        stablehlo.return_([x.value for x in combine(*map(Tensor, block.arguments))])
    return [from_value(result, shape) for result in op.results]


def full(shape: Iterable[Extent], value: Any, dtype: Any) -> Tensor:
    """A tensor whose every entry is `value`, a number."""
    sizes: Shape = tuple(shape)
    number = np.broadcast_to(as_array(value, dtype), sizes if is_static(sizes) else ())
    return as_tensor(number).broadcast_to(sizes)


def as_tensor(item: Any, dtype: Any = None) -> Tensor:
    """A Tensor from itself, a value, a number or an array."""
    if isinstance(item, Tensor) or is_value(item):
        tensor = item if isinstance(item, Tensor) else Tensor(item)
        return tensor if dtype is None else tensor.astype(dtype)
    array = as_array(item, dtype, "an operand")
    return emit(
        "constant", array.shape, array.dtype, value=make_dense(array, None, context_at(None))
    )


def promote(*items: Any) -> list[Tensor]:
    """As Tensors of one dtype. Python's numbers and dynamic sizes take that of the others."""
    items = tuple(x if type(x) in _NUMBERS else as_tensor(x) for x in items)
    firm = [x.dtype for x in items if isinstance(x, Tensor) and not x._is_weak]
    kinds = [x.kind if isinstance(x, Tensor) else np.dtype(type(x)).kind for x in items]
    kind = max(kinds, key=_KINDS.index)
    dtype = functools.reduce(_common_dtype, firm) if firm else np.dtype(np.bool_)
    found = element_info(dtype).kind
    if _KINDS.index(kind.replace("u", "i")) > _KINDS.index(found.replace("u", "i")):
        if found == "f":
            dtype = complex_dtype(dtype)
        else:  # Sizes have 32 bits.
            dtype = np.dtype({"f": np.float64, "c": np.complex128}.get(kind, np.int32))
    tensors = []
    for item in items:
        if isinstance(item, (float, complex)):  # As in NumPy, it may overflow to infinity.
            with np.errstate(over="ignore"):
                item = np.array(item).astype(dtype)
        tensor = as_tensor(item, dtype)
        if not firm:
            tensor._is_weak = True
        tensors.append(tensor)
    return tensors


def _common_dtype(a: DType, b: DType) -> DType:
    try:
        return np.promote_types(a, b)
    except TypeError:
        raise TypeError(f"{a} and {b} have no common dtype: convert one with astype()") from None


def real_dtype(dtype: DType) -> DType:
    row = element_info(dtype)
    return (
        element_info(ir.ComplexType(dtype_to_ir_type(dtype)).element_type).dtype
        if row.kind == "c"
        else row.dtype
    )


def complex_dtype(dtype: DType) -> DType:
    return np.dtype(np.complex128 if real_dtype(dtype) == np.float64 else np.complex64)


def as_shape(sizes: Any, name: str = "shape", *, minimum: int = 0) -> Shape:
    def checked(size: Any) -> Extent:
        if not (isinstance(size, Tensor) or is_value(size)):
            return arguments.integer(size, name, minimum=minimum)
        tensor = as_tensor(size)
        if tensor.ndim or tensor.kind not in "iu":
            raise TypeError(f"{name} must be an integer or a 0-d integer tensor, got {tensor.type}")
        if tensor.dtype == np.int32 or tensor._is_weak:
            return tensor
        if tensor.dtype.itemsize >= 4:  # It must not wrap around.
            tensor = tensor.minimum(2**31 - 1).maximum(0 if tensor.kind == "u" else 1 - 2**31)
        return tensor.astype(np.int32)

    return tuple(map(checked, arguments.sequence(sizes, name)))


def broadcast_shapes(*shapes: Shape) -> Shape:
    def merged(a: Any, b: Any) -> Any:
        if same_size(a, b) or same_size(b, 1):
            return a
        if isinstance(a, int) and isinstance(b, int) and a != 1:
            shown = " and ".join(str([s if isinstance(s, int) else "?" for s in x]) for x in shapes)
            raise ValueError(f"the shapes {shown} cannot be broadcast together")
        if isinstance(a, int) or isinstance(b, int):
            return b if same_size(a, 1) or isinstance(b, int) else a
        return (a == 1).where(b, a)

    rank = max(map(len, shapes))
    padded = [(1,) * (rank - len(shape)) + shape for shape in shapes]
    return tuple(functools.reduce(merged, sizes) for sizes in zip(*padded, strict=True))


def shape_vector(sizes: Iterable[Extent]) -> Tensor:
    return Tensor(stack_sizes([size if isinstance(size, int) else size.value for size in sizes]))


def is_static(sizes: Iterable[Extent]) -> bool:
    return all(isinstance(size, int) for size in sizes)


def same_size(a: Any, b: Any) -> bool:
    return a is b or (isinstance(a, int) and isinstance(b, int) and a == b)


def smaller(a: Any, b: Any) -> Any:
    return (
        a if a is b else min(a, b) if is_static((a, b)) else elementwise("minimum", *promote(a, b))
    )


def larger(a: Any, b: Any) -> Any:
    return (
        a if a is b else max(a, b) if is_static((a, b)) else elementwise("maximum", *promote(a, b))
    )
