import re

import pytest
from support import ROOT

import stablehlo_ext as sx
from stablehlo_ext import _bindings
from stablehlo_ext.consumers.workaround import WorkaroundPass
from stablehlo_ext.passes.base import PassOptions, RewritePass, lookup_for
from stablehlo_ext.transforms.catalog import PASSES


def test_two_built_in_rewrites_of_one_op_are_an_error():
    passes = [RewritePass(name, "", {"stablehlo.fft": lambda op: None}) for name in "ab"]
    with pytest.raises(ValueError, match="a and b both rewrite stablehlo.fft"):
        lookup_for(sx.parse(""), passes, PassOptions())


def test_each_rewrite_is_for_an_op_that_exists():
    module, options, keys = sx.parse(""), PassOptions(assumes_one_device=True), set()
    for step in PASSES.values():
        if isinstance(step, RewritePass):
            keys |= step.table(module, options).keys()
        elif isinstance(step, WorkaroundPass):
            keys |= {key for row in step.rows for key in row.rewrites}
    ours = {key.split()[0] for key in keys if key.startswith("stablehlo.")}
    assert len(ours) > 50
    if _bindings.jaxlib_is_before("0.12"):
        ours -= {"stablehlo.exp2", "stablehlo.fma", "stablehlo.log2"}  # They are newer ops.
    assert ours <= set(_bindings.op_names("stablehlo"))


def test_each_pass_has_a_file_check_test():
    texts = [path.read_text() for path in (ROOT / "lit_tests" / "passes").glob("*.mlir")]
    tested = {name for text in texts for name in re.findall(r"--sx-([\w-]+)", text)}
    assert tested == PASSES.keys()
