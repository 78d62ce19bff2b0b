import hypothesis
import hypothesis.strategies as st
import pytest

import stablehlo_ext as sx


def test_printing_has_a_fixed_order_and_leaves_out_what_is_absent():
    window = sx.Window.parse("reverse=[true, 0, -3, false],\n rhs_dilate=[0x10], stride=[],")
    assert str(window) == "stride = [], rhs_dilate = [16], reverse = [1, 0, 1, 0]"
    assert window == sx.Window(stride=[], rhs_dilate=[16], reverse=[2, 0, True, 0])
    assert str(sx.Window.parse("  ")) == ""


def test_attributes(m):
    attributes = sx.Window(pad=[], lhs_dilate=[2], reverse=[1]).to_attributes()
    assert {name: str(attribute) for name, attribute in attributes.items()} == {
        "padding": "dense<> : tensor<0x2xi64>",
        "lhs_dilation": "array<i64: 2>",
        "window_reversal": "array<i1: true>",
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("stide = [1]", "column 1, at 'stide': unknown keyword"),
        ("pad = [], pad = []", "column 11, at 'pad': repeated keyword"),
        ("pad = [[1, 1, 1]]", "column 8, .*pad must be a pair"),
        ("pad = [1, 1]", "column 8, .*pad must be a pair"),
        ("stride = [1,]", "column 13, at ']': expected an integer"),
        ("stride = [true]", "expected an integer"),
        ("stride = [\N{ARABIC-INDIC DIGIT ONE}]", "expected an integer"),
        ("stride = [9223372036854775808]", "64 bits"),
        ("stride = [1", "at the end: expected ']'"),
        ("stride = [1]\n  }", "line 2, column 3, at '}': trailing text"),
    ],
)
def test_errors_give_the_position(text, message):
    with pytest.raises(sx.ParseError, match=message):
        sx.Window.parse(text)


@pytest.mark.parametrize(
    "parts", [{"stride": "12"}, {"stride": [1.5]}, {"pad": [(1,)]}, {"reverse": ["a"]}]
)
def test_bad_parts(parts):
    with pytest.raises((TypeError, ValueError), match=next(iter(parts))):
        sx.Window(**parts)


TOKENS = ["stride = [", "pad = [", "reverse = [", *"[ ] ], , = 1 -2 0x 0xF true".split()]


@hypothesis.given(st.lists(st.sampled_from(TOKENS) | st.text(max_size=2), max_size=12).map("".join))
def test_any_text_parses_or_is_a_parse_error(text):
    try:
        window = sx.Window.parse(text)
    except sx.ParseError:
        return
    assert sx.Window.parse(str(window)) == window
