import functools
import itertools

import hypothesis
import hypothesis.strategies as st
import numpy as np
import pytest
from support import build, constant

import stablehlo_ext as sx
from stablehlo_ext.reports.diff import _align


def main(*lines):
    body = "\n".join(f"{line} : tensor<f32>" for line in lines)
    return sx.parse(
        f"func.func @main(%x: tensor<f32>, %y: tensor<f32>) -> tensor<f32> {{ {body} }}"
    )


def changes(before, after):
    lines = str(sx.diff(before, after)).splitlines()[2:]
    return [" ".join(x.partition(" : ")[0].split()) for x in lines if x.startswith(("+", "-"))]


CHAIN = ["%a = stablehlo.sine %x", "%b = stablehlo.subtract %a, %y", "return %b"]


def test_only_the_new_op_shows_though_all_later_values_are_renumbered():
    after = main("%unused = stablehlo.cosine %y", *CHAIN)
    assert changes(main(*CHAIN), after) == ["+ %new0 = stablehlo.cosine %arg1"]
    same = sx.diff(main(*CHAIN), main(*CHAIN))
    assert (bool(same), str(same)) == (False, "")


def test_a_replaced_op_leaves_its_users_alone():
    after = main("%a = stablehlo.tanh %x", *CHAIN[1:])
    assert changes(main(*CHAIN), after) == [
        "- %0 = stablehlo.sine %arg0",
        "+ %0 = stablehlo.tanh %arg0",
    ]


@pytest.mark.parametrize(
    ("old", "new"), [("%a, %y", "%y, %a"), ("%a, %y", "%a, %x"), ("n %b", "n %a")]
)
def test_other_operands_are_a_change(old, new):
    assert len(changes(main(*CHAIN), main(*[line.replace(old, new) for line in CHAIN]))) == 2


def test_the_start_of_a_loop_is_an_operand():
    text = """func.func @main(%x: tensor<i1>, %y: tensor<i1>) {
      %r:2 = stablehlo.while(%a = %x, %b = %y) : tensor<i1>, tensor<i1>
      cond { stablehlo.return %a : tensor<i1> } do { stablehlo.return %b, %a : tensor<i1>, tensor<i1> }
      return
    }"""
    assert len(changes(sx.parse(text), sx.parse(text.replace("%a = %x", "%a = %y")))) == 2


@pytest.mark.parametrize("dtype", [np.float32, np.complex64, np.bool_])
def test_one_entry_of_a_weight_is_a_change(dtype):
    weights = (np.arange(5000) % 2).astype(dtype)
    before = build([], lambda: constant(weights))
    assert not sx.diff(before, build([], lambda: constant(weights)))
    weights[4000] = 1
    found = changes(before, build([], lambda: constant(weights)))
    assert [("digest" in line, len(line) < 80) for line in found] == [(True, True)] * 2


@pytest.mark.parametrize("step", ["tanh", "cosine"])
def test_a_long_and_repetitive_module(step):
    def layers(odd_one):
        steps = ["sine", "cosine", "negate"] * 2000
        steps[odd_one:odd_one] = [step] * bool(odd_one)
        lines = [f"%v{i + 1} = stablehlo.{name} %v{i}" for i, name in enumerate(steps)]
        return main("%v0 = stablehlo.abs %x", *lines, f"return %v{len(steps)}")

    assert changes(layers(0), layers(3000)) == [
        "- %3001 = stablehlo.sine %3000",
        f"+ %new0 = stablehlo.{step} %3000",
        "+ %3001 = stablehlo.sine %new0",
    ]


@hypothesis.given(
    st.lists(st.sampled_from("abc"), max_size=12), st.lists(st.sampled_from("abc"), max_size=12)
)
def test_as_many_lines_match_as_can(a, b):
    @functools.cache
    def most(i, j):
        if i == len(a) or j == len(b):
            return 0
        return 1 + most(i + 1, j + 1) if a[i] == b[j] else max(most(i + 1, j), most(i, j + 1))

    pairs = _align(a, b)
    assert [a[i] for i, _ in pairs] == [b[j] for _, j in pairs]
    assert all(p[0] < q[0] and p[1] < q[1] for p, q in itertools.pairwise(pairs))
    assert len(pairs) == most(0, 0)
