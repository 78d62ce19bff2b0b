"""`--evaluate`: reads arguments from NumPy's files, and writes results to them."""

from __future__ import annotations

import io
import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stablehlo_ext._bindings import ir
from stablehlo_ext.cli.opt_flags import OptOptions
from stablehlo_ext.declarations.registry import Kernels
from stablehlo_ext.passes.entry_function import data_types, entry_function
from stablehlo_ext.types.avals import leaf_types
from stablehlo_ext.types.dtypes import ir_type_to_dtype, is_numpys_own


def read_arrays(path: str) -> list[NDArray[Any]]:
    """Reads the arrays of an `.npz`, in the order in which `savez` took them, or one `.npy`."""
    import zipfile

    try:
        saved = np.load(path, allow_pickle=False)
        if isinstance(saved, np.ndarray):
            return [saved]
        with saved:
            # `savez` writes keyword arrays first, and zip tools sort `arr_10` before `arr_2`.
            numbered = [name for name in saved if re.fullmatch("arr_[0-9]+", name)]
            names = sorted(numbered, key=lambda name: int(name[4:]))
            return [np.asarray(saved[name]) for name in dict.fromkeys([*names, *saved])]
    except (ValueError, EOFError, zipfile.BadZipFile) as error:
        raise ValueError(
            f"--evaluate: {path} is no .npz or .npy file of numbers: {error}"
        ) from None


def evaluate_to_bytes(
    module: ir.Module, arrays: list[NDArray[Any]], options: OptOptions, kernels: Kernels
) -> bytes:
    """Runs `module`. Returns the results as an `.npz`, or as text for standard output."""
    from stablehlo_ext.transforms.evaluate import evaluate

    main = entry_function(module, options.entry)
    declared = [leaf for type in data_types(main) for leaf in leaf_types(type)]
    arrays = [*map(_restore_dtype, arrays, declared), *arrays[len(declared) :]]
    results = evaluate(
        module,
        *arrays,
        engine=options.engine,
        kernels=kernels,
        platform_index=options.platform_index,
        entry=options.entry,
    )
    if options.output == "-":
        lines = (f"{x.dtype}{list(x.shape)}\n{x}\n" for x in results)
        return "".join(lines).encode()
    np.savez(buffer := io.BytesIO(), *map(as_saved, results))
    return buffer.getvalue()


def as_saved(array: NDArray[Any]) -> NDArray[Any]:
    """Views an ml_dtypes array, such as bfloat16, as raw bytes: `.npy` cannot name its dtype."""
    return array if is_numpys_own(array.dtype) else array.view(f"V{array.itemsize}")


def _restore_dtype(array: NDArray[Any], declared: ir.Type) -> NDArray[Any]:
    """Undoes `as_saved`: views raw bytes as the ml_dtypes element type of `declared`."""
    if (
        array.dtype.kind == "V"
        and array.dtype.names is None
        and isinstance(declared, ir.ShapedType)
    ):
        dtype = ir_type_to_dtype(declared.element_type)
        if not is_numpys_own(dtype) and dtype.itemsize == array.dtype.itemsize:
            return array.view(dtype)
    return array
