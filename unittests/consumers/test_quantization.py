"""Quantized ops on every engine, held to the spec's formulas as NumPy computes them."""

import itertools
from typing import NamedTuple

import numpy as np
import pytest
from support import slow

import stablehlo_ext as sx

ENGINES = ["interpreter", "xla", slow("iree")]


class Quantized(NamedTuple):
    """A quantized element type. Tuples of scales and zero points go along the last of two axes."""

    storage: str
    scale: float | tuple[float, ...]
    zero_point: int | tuple[int, ...] = 0
    limits: tuple[int, int] | None = None

    def __str__(self):
        limits = "<{}:{}>".format(*self.limits) if self.limits else ""
        if isinstance(self.scale, tuple):
            pairs = ", ".join(map("{}:{}".format, self.scale, self.zero_point))
            return f"!quant.uniform<{self.storage}{limits}:f32:1, {{{pairs}}}>"
        return f"!quant.uniform<{self.storage}{limits}:f32, {self.scale}:{self.zero_point}>"

    @property
    def dtype(self):
        return np.dtype(f"{self.storage[0]}{int(self.storage[1:]) // 8}")

    @property
    def range(self):
        return self.limits or (np.iinfo(self.dtype).min, np.iinfo(self.dtype).max)

    def dequantize(self, stored):
        return (stored.astype(np.int64) - self.zero_point).astype("f") * np.float32(self.scale)

    def quantize(self, x):
        steps = x / np.float32(self.scale) + np.float32(self.zero_point)
        return np.rint(steps.astype(np.float64).clip(*self.range)).astype(self.dtype)


class Cases:
    """Collects ops into one module, since each module costs a compilation."""

    def __init__(self):
        self.args, self.arg_types, self.lines, self.result_types, self.wanted = [], [], [], [], []

    def add(self, text, function, result, *operands):
        """Each operand is an element type and an array. `{0}` in `text` is the first one's name."""
        with np.errstate(all="ignore"):
            wanted = function(*[x if t == "f32" else t.dequantize(x) for t, x in operands])
            wanted = result.quantize(wanted) if isinstance(result, Quantized) else wanted
        names = [f"%a{len(self.args) + i}" for i in range(len(operands))]
        types = [tensor(*operand) for operand in operands]
        self.args += [x for _, x in operands]
        self.arg_types += types
        self.result_types.append(tensor(result, wanted))
        signature = f"({', '.join(types)}) -> {self.result_types[-1]}"
        self.lines.append(f"%r{len(self.lines)} = {text.format(*names)} : {signature}")
        self.wanted.append(wanted)

    def check(self, engine):
        arguments = ", ".join(f"%a{i}: {type}" for i, type in enumerate(self.arg_types))
        results, types = [f"%r{i}" for i in range(len(self.lines))], ", ".join(self.result_types)
        body = "\n".join([*self.lines, f"return {', '.join(results)} : {types}"])
        module = sx.parse(f"func.func @main({arguments}) -> ({types}) {{\n{body}\n}}")
        got = sx.evaluate(module, *self.args, engine=engine)
        pairs = zip(self.lines, got, self.wanted, strict=True)
        assert {line: int((x != y).sum()) for line, x, y in pairs if (x != y).any()} == {}
        assert [x.dtype for x in got] == [x.dtype for x in self.wanted]


def tensor(element, array):
    return f"tensor<{''.join(f'{size}x' for size in array.shape)}{element}>"


def generic(name, count, attributes=""):
    operands = ", ".join(f"{{{i}}}" for i in range(count))
    return f'"stablehlo.{name}"({operands}) {attributes}'


def stored(type, shape, seed=0):
    """Stored integers that include both limits."""
    x = np.random.default_rng(seed).integers(*type.range, shape, endpoint=True)
    x.flat[:2] = type.range
    return x.astype(type.dtype)


# No reciprocal of these scales is exact, and many halves of a step are ties.
TYPES = [
    Quantized("i8", 0.1, -3),
    Quantized("i8", 0.3, 0, (-127, 127)),
    Quantized("u8", 0.7, 128),
    Quantized("i16", 0.003, 100),
    Quantized("u16", 0.006, 40000),
    Quantized("i32", 0.2, 7),
    Quantized("i8", (0.1, 0.6), (0, 5)),
]


@pytest.mark.parametrize("engine", ENGINES)
def test_conversions_round_to_even_and_saturate(engine):
    cases = Cases()
    for type, other in itertools.pairwise([*TYPES, TYPES[0]]):
        halves = np.arange(-300, 300, dtype="f").reshape(-1, 2) * np.float32(type.scale) / 2
        x = np.concatenate([halves, np.float32([[np.inf, -np.inf], [1e30, -1e30]])])
        cases.add(generic("uniform_quantize", 1), np.copy, type, ("f32", x))
        operand = type, stored(type, (100, 2))
        cases.add(generic("uniform_dequantize", 1), np.copy, "f32", operand)
        cases.add(generic("uniform_quantize", 1), np.copy, other, operand)
    cases.check(engine)


ELEMENTWISE = {
    "abs": np.abs,
    "add": np.add,
    "ceil": np.ceil,
    "divide": np.divide,
    "floor": np.floor,
    "maximum": np.maximum,
    "minimum": np.minimum,
    "multiply": np.multiply,
    "negate": np.negative,
    "remainder": np.fmod,
    "round_nearest_even": np.rint,
    "sign": np.sign,
    "subtract": np.subtract,
}
# Engines may round these differently in the last place, which no result here is near enough to see.
FUNCTIONS = {"cosine": np.cos, "exponential": np.exp, "sine": np.sin, "tanh": np.tanh}


@pytest.mark.parametrize("engine", ENGINES)
def test_elementwise_ops_compute_in_floats_and_round_once(engine):
    cases = Cases()
    for storage, middle in (("i8", 0), ("u8", 128)):
        a, b = Quantized(storage, 0.1, middle - 3), Quantized(storage, 0.3, middle + 1)
        result, x, y = Quantized(storage, 0.2, middle + 2), stored(a, 300), stored(b, 300, 1)
        operands = (a, x), (b, np.where(y == b.zero_point, y + 1, y))
        for name, function in ELEMENTWISE.items():
            cases.add(generic(name, function.nin), function, result, *operands[: function.nin])
        for name, function in FUNCTIONS.items():
            cases.add(generic(name, 1), function, result._replace(scale=0.013), operands[0])
        cases.add("stablehlo.compare LT, {0}, {1}", np.less, "i1", *operands)
        cases.add(generic("clamp", 3), lambda *v: v[1].clip(v[0], v[2]), result, *operands, (a, y))
    cases.check(engine)


DOT = "stablehlo.dot_general {0}, {1}, contracting_dims = [1] x [0]"
CONVOLUTION = """stablehlo.convolution({0}, {1}) dim_numbers = [b, f, 0]x[i, o, 0]->[b, f, 0],
  window = {{pad = [[1, 1]]}} {{batch_group_count = 1 : i64, feature_group_count = 1 : i64}}"""


def convolution(x, kernel):
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(x, [(0, 0), (0, 0), (1, 1)]), 2, 2)
    return np.einsum("bixk,iok->box", windows, kernel)


@pytest.mark.parametrize("engine", ENGINES)
def test_products_saturate_and_pad_with_the_zero_point(engine):
    cases = Cases()  # The scales are powers of 2, so the order of a sum does not matter.
    for a, b, result in [
        (Quantized("i8", 0.5, -3), Quantized("i8", 0.25), Quantized("i8", 8.0, 5)),
        (Quantized("u8", 0.5, 130), Quantized("u8", 0.25), Quantized("u8", 16.0, 100)),
        (Quantized("i8", 0.5, 9), Quantized("i8", 0.25), Quantized("i32", 0.125)),
    ]:
        cases.add(DOT, np.matmul, result, (a, stored(a, (9, 5))), (b, stored(b, (5, 2))))
        operands = (a, stored(a, (2, 3, 6))), (b, stored(b, (3, 2, 2)))
        cases.add(CONVOLUTION, convolution, result, *operands)
    by_column, a = Quantized("i8", (0.5, 2.0), (0, 0)), Quantized("i8", 0.5, 1)
    weights, x = (by_column, stored(by_column, (5, 2))), stored(a, (9, 5))
    cases.add(DOT, np.matmul, Quantized("i8", (16.0, 64.0), (1, 2)), (a, x), weights)
    cases.add(DOT, np.matmul, "f32", ("f32", x.astype("f")), weights)
    cases.check(engine)


@pytest.mark.parametrize("engine", ENGINES)
def test_a_reduction_requantizes_to_the_type_of_its_body(engine):
    narrow, wide, cases = Quantized("i8", 0.5, 3), Quantized("i32", 0.25, -9), Cases()
    text = """"stablehlo.reduce"({0}, {1}) <{{dimensions = array<i64: 0>}}> ({{
      ^bb0(%x: TYPE, %y: TYPE):
        %z = stablehlo.add %x, %y : TYPE
        stablehlo.return %z : TYPE
    }})""".replace("TYPE", f"tensor<{wide}>")
    operands = (narrow, stored(narrow, (50, 2))), (narrow, np.array(3, np.int8))
    cases.add(text, lambda x, zero: x.sum(0), wide, *operands)
    cases.check(engine)
