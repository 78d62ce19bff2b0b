"""Helpers that several test files share."""

import inspect
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest

import stablehlo_ext as sx
from stablehlo_ext import ir
from stablehlo_ext.core.operations import find_ops
from stablehlo_ext.types.dtypes import ELEMENT_TYPES

ROOT = Path(__file__).resolve().parent.parent
EXPORT = ROOT / "examples" / "sampling_export.bin"
T = ir.Type.parse


def _is_known_to_mlir(spelling):
    try:
        return bool(ir.Type.parse(spelling, ir.Context()))
    except ir.MLIRError:
        return False


# int1 is left out because it shares i1 with bool, and so does not come back as itself.
DTYPES = [r.dtype for r in ELEMENT_TYPES if _is_known_to_mlir(r.mlir) and r.dtype.name != "int1"]


def slow(*values, id=None):
    """One case of a parametrized test, which runs only with `-m slow`."""
    return pytest.param(*values, id=id, marks=pytest.mark.slow)


def run_python(code, timeout=120):
    """Runs code in a new interpreter, where a crash shows as an exit status."""
    prelude = "import gc, numpy as np, stablehlo_ext as sx\nfrom stablehlo_ext import ir\n"
    command = [sys.executable, "-c", prelude + textwrap.dedent(code)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=timeout)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def constant(value, dtype=None):
    return sx.stablehlo.constant(sx.dense(value, dtype))


def build(arg_types, body):
    """A module with one function, `main`."""
    with sx.module() as module:
        sx.function("main", arg_types)(body)
    return module


def op_names(module):
    return {op.name for op in find_ops(module.operation)}


def assert_same_bits(got, expected):
    expected = np.asarray(expected)
    assert (got.dtype, got.shape) == (expected.dtype, expected.shape)
    assert got.tobytes() == expected.tobytes(), (got, expected)


def signature(function):
    found = inspect.signature(function)
    parameters = [p.replace(annotation=p.empty) for p in found.parameters.values()]
    text = str(found.replace(parameters=parameters, return_annotation=found.empty))
    return text.replace(str(sx.DYNAMIC_OPS), "DYNAMIC_OPS").replace(
        repr(sx.TensorOf().elements), "ANY"
    )
