"""`--evaluate`: arguments from NumPy's files, and results to them."""

from __future__ import annotations

import argparse
import io
import re
import zipfile
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stablehlo_ext._bindings import ir
from stablehlo_ext.ops.tuples import leaf_types
from stablehlo_ext.rewrites.entry import data_types, entry_function
from stablehlo_ext.transforms.evaluate import evaluate
from stablehlo_ext.types.dtypes import ir_type_to_dtype, is_numpys_own


def read_arrays(path: str) -> list[NDArray[Any]]:
    """Those of an `.npz` in the order in which `savez` took them, or that of an `.npy`."""
    try:
        saved = np.load(path, allow_pickle=False)
        if isinstance(saved, np.ndarray):
            return [saved]
        with saved:
            # NumPy writes the named ones first, and zip tools sort the others as text.
            numbered = [name for name in saved if re.fullmatch("arr_[0-9]+", name)]
            names = sorted(numbered, key=lambda name: int(name[4:]))
            return [np.asarray(saved[name]) for name in dict.fromkeys([*names, *saved])]
    except (ValueError, EOFError, zipfile.BadZipFile) as error:
        raise ValueError(
            f"--evaluate: {path} is no .npz or .npy file of numbers: {error}"
        ) from None


def evaluated(module: ir.Module, flags: argparse.Namespace) -> bytes:
    """The results: an `.npz` for a file, and text for standard output."""
    main = entry_function(module, flags.entry)
    declared = [leaf for type in data_types(main) for leaf in leaf_types(type)]
    arrays = [*map(_typed, flags.arrays, declared), *flags.arrays[len(declared) :]]
    results = evaluate(
        module,
        *arrays,
        engine=flags.engine,
        kernels=flags.kernels,
        platform_index=flags.platform_index,
        entry=flags.entry,
    )
    if flags.output == "-":
        lines = (f"{x.dtype}{list(x.shape)}\n{x}\n" for x in results)
        return "".join(lines).encode()
    np.savez(buffer := io.BytesIO(), *map(as_saved, results))
    return buffer.getvalue()


def as_saved(array: NDArray[Any]) -> NDArray[Any]:
    """NumPy's format has no name for bfloat16 and its like, so they go as plain bytes."""
    return array if is_numpys_own(array.dtype) else array.view(f"V{array.itemsize}")


def _typed(array: NDArray[Any], declared: ir.Type) -> NDArray[Any]:
    """NumPy saves bfloat16 and its like as plain bytes."""
    if (
        array.dtype.kind == "V"
        and array.dtype.names is None
        and isinstance(declared, ir.ShapedType)
    ):
        dtype = ir_type_to_dtype(declared.element_type)
        if not is_numpys_own(dtype) and dtype.itemsize == array.dtype.itemsize:
            return array.view(dtype)
    return array
