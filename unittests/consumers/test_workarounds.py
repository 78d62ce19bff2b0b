"""Each workaround is still needed, and still helps. A failure after an upgrade says that it can go."""

import pytest
from reproducing import CONSUMERS, failure, path_of

import stablehlo_ext as sx
from stablehlo_ext.consumers.workaround import WorkaroundPass
from stablehlo_ext.core.isolation import run_isolated
from stablehlo_ext.transforms.catalog import PASSES

ROWS = [
    (step.name.partition("-")[0], row)
    for step in PASSES.values()
    if isinstance(step, WorkaroundPass)
    for row in step.rows
]


def test_each_row_has_a_reproducer_or_says_why_not():
    paths = [path_of(engine, row.name) for engine, row in ROWS if not row.no_reproducer]
    assert sorted(paths) == sorted(CONSUMERS.glob("*/reproducers/*"))


@pytest.mark.parametrize(
    ("engine", "row"),
    [
        pytest.param(
            engine,
            row,
            id=f"{engine}-{row.name}",
            marks=[] if engine == "interpreter" or row.fixed_in else [pytest.mark.slow],
        )
        for engine, row in ROWS
        if not row.no_reproducer
    ],
)
def test_the_reproducer_fails_only_without_the_workaround(engine, row):
    assert failure(engine, row.name, False) is None
    if engine == "interpreter":  # It runs in the child process anyway.
        found = failure(engine, row.name, True)
    else:
        try:
            found = run_isolated(engine, failure, engine, row.name, True)
        except sx.CrashError as error:
            found = str(error)
    assert (found is not None) == row.is_needed, found
