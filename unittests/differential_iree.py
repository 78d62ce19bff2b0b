"""The cases of differential_packed.py on IREE.

`python unittests/differential_iree.py SEED static|dynamic all|DTYPE,... [CASE ...]` prints what
differs.
"""

import sys

import differential_packed
from differential_packed import CASES, DTYPES

import stablehlo_ext as sx


def differences(seed, dtype, names=CASES, *, is_dynamic=False):
    """Yields the name of each case that differs or is refused, with what happened."""

    def run(export, args):
        return sx.compile(export, engine="iree", dynamic=is_dynamic)(*args)

    return differential_packed.differences(run, seed, DTYPES[dtype], names, is_dynamic=is_dynamic)


def main(seed, sizes, dtypes, *names):
    count = 0
    for dtype in DTYPES if dtypes == "all" else dtypes.split(","):
        found = differences(int(seed), dtype, names or CASES, is_dynamic=sizes == "dynamic")
        for name, what in found:
            print(f"{dtype} {name}: {' '.join(what.split())[:500]}", flush=True)
            count += 1
    return bool(count)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
