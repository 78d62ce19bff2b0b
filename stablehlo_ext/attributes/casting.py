"""Converting values to a dtype, with an error for those that do not fit it."""

from __future__ import annotations

import warnings
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from stablehlo_ext.core import arguments
from stablehlo_ext.types.dtypes import ElementType, element_info


def as_array(value: Any, dtype: Any = None, name: str = "value") -> NDArray[Any]:
    """Converts `value` to an array in native byte order, of `dtype` if one is given.

    The conversion may round to the nearest float. Any other loss is a ValueError.
    """
    target = None if dtype is None else element_info(dtype)
    try:
        array = np.asarray(value)
    except (TypeError, ValueError, RuntimeError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"{name} is not an array of numbers: {error}") from None
    if not hasattr(value, "dtype") and _may_have_lost_digits(array):
        array = _from_python_numbers(value, array, target, name)
    source = element_info(array.dtype, name)
    if array.dtype.itemsize == 0:  # JAX's float0.
        array = np.zeros(array.shape, np.bool_)
    array = array.astype(source.dtype, copy=False)
    if target is None or target is source:
        return array
    with np.errstate(all="ignore"), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return _convert(array, source, target, name)


def _may_have_lost_digits(guessed: NDArray[Any]) -> bool:
    """Whether NumPy may have turned the large integers of a mixed list into floats or objects."""
    if guessed.dtype != np.float64:
        return bool(guessed.dtype == object)
    with np.errstate(invalid="ignore"):
        magnitudes = np.abs(guessed)
        return bool(((magnitudes >= 2.0**53) & (magnitudes <= 2.0**64)).any())


def _from_python_numbers(
    value: Any, guessed: NDArray[Any], target: ElementType | None, name: str
) -> NDArray[Any]:
    objects = np.array(value, dtype=object)
    items = objects.ravel().tolist()
    if guessed.dtype != object and not any(isinstance(item, (int, np.integer)) for item in items):
        return guessed
    if not all(isinstance(item, (int, float, complex, np.number)) for item in items):
        raise arguments.wrong_type(name, "an array of numbers", value)
    all_integers = all(isinstance(item, (int, np.integer)) for item in items)
    wants_integers = all_integers if target is None else target.kind in "biu"
    try:
        if not wants_integers:
            return objects.astype(complex if any(np.iscomplex(items)) else float)
        whole = [int(item) for item in items]
        if whole == items:
            return np.array(whole, np.int64 if min(whole) < 0 else np.uint64).reshape(objects.shape)
    except (OverflowError, TypeError, ValueError):
        pass
    raise ValueError(f"{name} does not fit {target.dtype if target else 'any integer dtype'}")


def _convert(
    array: NDArray[Any], source: ElementType, target: ElementType, name: str
) -> NDArray[Any]:
    widest = {"b": np.int64, "i": np.int64, "u": np.uint64, "f": np.float64, "c": np.complex128}
    wide: NDArray[Any] = array.astype(widest[source.kind])
    fits = np.ones(array.shape, np.bool_)
    if source.kind == "c" and target.kind != "c":
        fits, wide = wide.imag == 0, wide.real
    if target.kind in "biu":
        signed = target.kind == "i"
        low, stop = -(signed << target.bits - 1), 1 << target.bits - signed
        if wide.dtype.kind == "f":
            fits = fits & (wide == np.trunc(wide)) & (wide >= low) & (wide < float(stop))
        else:
            limits = np.iinfo(wide.dtype)
            fits = fits & (wide >= max(low, limits.min)) & (wide <= min(stop - 1, limits.max))
        result = wide.astype(widest[target.kind]).astype(target.dtype)
    else:
        result = wide.astype(target.dtype)
        back: NDArray[Any] = result.astype(widest[target.kind])
        info = ml_dtypes.finfo(target.dtype)  # type: ignore[no-untyped-call]
        # Formats with no infinity saturate, so the magnitude is checked too.
        limit = float(info.max) + float(info.eps) * 2.0 ** (int(info.maxexp) - 2)
        for part in (np.real, np.imag):
            before, after = part(wide).astype(np.float64), part(back)
            rounded = np.isfinite(after) & (np.abs(before) <= limit)
            same = (before == after) | (np.isnan(before) & np.isnan(after))
            fits = fits & np.where(np.isfinite(before), rounded, same)
    if not fits.all():
        raise ValueError(f"{name}: {array[~fits][0]} does not fit {target.dtype}")
    return np.asarray(result)
