import pytest
from differential import CASES, DTYPES, Draw, run_case

# Each once gave a wrong number or a crash, with seed 0.
FOUND = [
    ("ceil", "float8_e3m4"),
    ("clamp", "bool"),
    ("convert_to_float4_e2m1fn", "float32"),
    ("div", "int4"),
    ("dot_general", "int16"),
    ("dynamic_slice", "float32"),
    ("log", "float4_e2m1fn"),
    ("reduce_precision", "float8_e4m3b11fnuz"),
]


@pytest.mark.parametrize(("name", "dtype"), FOUND)
def test_what_was_found_stays_fixed(name, dtype):
    assert run_case(0, name, next(d for d in DTYPES if d.name == dtype)) == "same"


@pytest.mark.slow
@pytest.mark.parametrize("name", CASES)
def test_an_op_agrees_with_jax_on_a_sample_of_dtypes(name):
    shuffled = (DTYPES[i] for i in Draw(0, name, DTYPES[0]).rng.permutation(len(DTYPES)))
    outcomes = (run_case(0, name, dtype) for dtype in shuffled)
    real = (outcome for outcome in outcomes if outcome != "no such program")
    assert {next(real), next(real, "same"), next(real, "same")} == {"same"}
