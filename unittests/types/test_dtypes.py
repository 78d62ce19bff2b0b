import ml_dtypes
import numpy as np
import pytest
from support import DTYPES, T

import stablehlo_ext as sx
from stablehlo_ext.types.dtypes import ELEMENT_TYPES

pytestmark = pytest.mark.usefixtures("m")


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_round_trip(dtype):
    assert sx.ir_type_to_dtype(sx.dtype_to_ir_type(dtype)) == dtype


def test_the_table_has_all_of_ml_dtypes():
    scalars = [getattr(ml_dtypes, name) for name in ml_dtypes.__all__]
    theirs = {np.dtype(s) for s in scalars if isinstance(s, type) and issubclass(s, np.generic)}
    assert theirs
    assert theirs <= {row.dtype for row in ELEMENT_TYPES}


@pytest.mark.parametrize(
    ("dtype", "text"),
    [
        (bool, "i1"),
        (int, "i64"),
        (float, "f64"),
        ("uint8", "ui8"),
        (">i4", "i32"),
        (np.longlong, "i64"),
        (np.complex64, "complex<f32>"),
        (ml_dtypes.int4, "i4"),
        (ml_dtypes.float8_e4m3b11fnuz, "f8E4M3B11FNUZ"),
    ],
)
def test_spelling(dtype, text):
    assert sx.dtype_to_ir_type(dtype) == T(text)


def test_other_spellings_of_integers():
    assert sx.ir_type_to_dtype(T("si16")) == np.int16
    assert sx.ir_type_to_dtype(T("index")) == np.int64


@pytest.mark.parametrize("dtype", [None, object, "U3", "datetime64[s]", "f32?", 3])
def test_no_type_for(dtype):
    with pytest.raises(TypeError, match="dtype"):
        sx.dtype_to_ir_type(dtype)


@pytest.mark.parametrize("text", ["i7", "tf32", "tensor<f32>", "complex<i32>"])
def test_no_dtype_for(text):
    with pytest.raises(TypeError, match="no NumPy dtype"):
        sx.ir_type_to_dtype(T(text))
