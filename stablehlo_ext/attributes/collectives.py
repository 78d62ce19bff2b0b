"""Checks on the attributes of collective ops."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stablehlo_ext._bindings import ir
from stablehlo_ext.attributes.casting import as_array
from stablehlo_ext.attributes.literals import to_numpy
from stablehlo_ext.core.diagnostics import Diagnostic, VerificationError
from stablehlo_ext.types.dtypes import element_info


def verify_source_target_pairs(pairs: Any) -> None:
    """Checks the `source_target_pairs` of a `collective_permute`: an attribute, array or list.

    Raises a VerificationError that lists every violation, with its label in StableHLO's spec.
    """
    if isinstance(pairs, ir.Attribute):
        array = to_numpy(pairs)
    elif isinstance(pairs, (list, tuple)) and not pairs:
        return
    else:
        array = as_array(pairs, name="pairs")
    if array.size and element_info(array.dtype).kind not in "iu":
        raise TypeError(f"pairs must hold integers, got {array.dtype}")
    errors = [
        Diagnostic("error", label, f"source_target_pairs ({label}): {cause}")
        for label, cause in _violations(array)
    ]
    if errors:
        raise VerificationError("\n".join(error.message for error in errors), errors)


def _violations(pairs: NDArray[Any]) -> Iterator[tuple[str, str]]:
    if pairs.ndim != 2:
        yield "I2", f"expects rank 2, got rank {pairs.ndim}"
        return
    if pairs.shape[1] != 2:
        yield "C1", f"expects shape (N, 2), got {pairs.shape}"
        return
    for label, role, ids in (("C2", "source", pairs[:, 0]), ("C3", "target", pairs[:, 1])):
        first_row: dict[int, int] = {}
        for row, number in enumerate(ids.tolist()):
            if first_row.setdefault(number, row) != row:
                yield label, f"duplicate {role} {number}, in pairs {first_row[number]} and {row}"
    for row, column in np.argwhere(pairs < 0):
        yield "C4", f"negative id {pairs[row, column]}, in pair {row}"
