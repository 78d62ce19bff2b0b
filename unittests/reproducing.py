"""Runs the program that shows the bug behind a workaround.

A reproducer is a module whose comments give its arguments and the right results:

    // args: [dense<[1, 2]> : tensor<2xi32>]
    // results: [dense<3> : tensor<i32>]

If its signature is dynamic, IREE compiles it for every size.
"""

import contextlib
import re
from pathlib import Path
from unittest import mock

import coreml_programs
import numpy as np

import stablehlo_ext as sx
from stablehlo_ext.cli.check.interpret import read_arguments
from stablehlo_ext.consumers.workaround import Workaround

CONSUMERS = Path(sx.__file__).parent / "consumers"


def path_of(engine, name):
    return CONSUMERS / engine / "reproducers" / f"{name}.mlir"


def run(engine, name, *, disabled):
    """Raises unless the results are right. With `disabled`, the workaround is left out."""
    text = path_of(engine, name).read_text()
    module, is_needed = sx.parse(text), Workaround.is_needed.fget
    args, results = (
        read_arguments(re.search(f"// {key}: (.*)", text)[1], module.context)
        for key in ("args", "results")
    )
    others = property(lambda row: row.name != name and is_needed(row))
    is_dynamic = engine == "iree" and "?" in re.search(r"@main\(.*", text)[0]
    with (
        mock.patch.object(Workaround, "is_needed", others) if disabled else contextlib.nullcontext()
    ):
        if engine == "coreml":  # It is no engine.
            got = coreml_programs.run(sx.decompose(module, consumer=engine), *args)
        else:
            got = sx.compile(module, engine=engine, dynamic=is_dynamic)(*args)
    for found, wanted in zip(got, results, strict=True):
        assert (found.dtype, found.shape) == (wanted.dtype, wanted.shape)
        if found.dtype.kind in "biu":
            np.testing.assert_array_equal(found, wanted)
        else:
            np.testing.assert_allclose(found.astype(complex), wanted.astype(complex), 1e-5)


def failure(engine, name, disabled):
    """What goes wrong, or None."""
    try:
        run(engine, name, disabled=disabled)
    except (AssertionError, ValueError) as error:
        return str(error) or "wrong type"
    return None
