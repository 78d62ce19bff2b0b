"""Checks every `arith`, `math`, `shape`, `tensor` and `cf` op that is converted, against NumPy.

Many cases share one module, since converting and running it is what takes the time.
"""

import itertools
import re
from typing import NamedTuple

import ml_dtypes
import numpy as np
import pytest
from support import slow

import stablehlo_ext as sx
from stablehlo_ext.passes.legalize.arith import ARITH
from stablehlo_ext.passes.legalize.shape_ops import SHAPE_OPS

DTYPES = {
    "i1": np.bool_, "i4": ml_dtypes.int4, "i8": np.int8, "i16": np.int16, "i32": np.int32,
    "i64": np.int64, "index": np.int64, "bf16": ml_dtypes.bfloat16, "f16": np.float16,
    "f32": np.float32, "f64": np.float64,
}  # fmt: skip


class Case(NamedTuple):
    """A function body that computes `%r`. A size written `~3` is 3, or `?` in the dynamic form."""

    signature: str
    body: str
    arguments: list
    expected: object
    ulps: int = 0
    has_signed_zeros: bool = True


def evaluate(cases, engine="interpreter", *, dynamic=False):
    """Runs all of `cases` as one function, and returns a result for each."""
    parameters, bodies, types = [], [], []
    for i, case in enumerate(cases):
        signature, body = (re.sub(r"%(?=\w)", f"%c{i}_", x) for x in (case.signature, case.body))
        inputs, _, result = signature.rpartition("->")
        parameters += [inputs] if inputs.strip() else []
        bodies.append(body)
        types.append(result)
    results, types = ", ".join(f"%c{i}_r" for i in range(len(cases))), ", ".join(types)
    lines = [f"func.func @main({', '.join(parameters)}) -> ({types}) {{", *bodies]
    text = "\n".join([*lines, f"return {results} : {types}", "}"])
    module = sx.parse(re.sub(r"~(\d+)", "?" if dynamic else r"\1", text))
    return sx.evaluate(module, *[x for case in cases for x in case.arguments], engine=engine)


def is_right(case, got):
    expected = np.asarray(case.expected)
    if (got.dtype, got.shape) != (expected.dtype, expected.shape):
        return False
    if "float" not in got.dtype.name:
        return np.array_equal(got, expected)
    tolerance = case.ulps * float(ml_dtypes.finfo(got.dtype).eps)
    got, expected = got.astype(np.float64), expected.astype(np.float64)
    signs_agree = np.signbit(got[expected == 0]) == np.signbit(expected[expected == 0])
    is_close = np.allclose(got, expected, rtol=tolerance, atol=0, equal_nan=True)
    return is_close and (signs_agree.all() or not case.has_signed_zeros)


def assert_right(cases, engine, *, dynamic):
    results = zip(cases, evaluate(cases, engine, dynamic=dynamic), strict=True)
    wrong = [f"{c.body}\n{got!r}\n{c.expected!r}" for c, got in results if not is_right(c, got)]
    assert not wrong, "\n\n".join(wrong)


# Integers are computed as arrays of Python ints, which cannot overflow, and then wrapped.
def bits(type):
    return 64 if type == "index" else int(type.lstrip("bfi"))


def unsigned(x, type):
    return np.asarray(x, object) % 2 ** bits(type)


def signed(x, type):
    half = 2 ** (bits(type) - 1)
    return (np.asarray(x, object) + half) % (2 * half) - half


def stored(x, type):
    if "f" in type:
        return np.asarray(x).astype(DTYPES[type])
    return signed(x, type).astype(np.int64).astype(DTYPES[type])


def edge_values(type):
    """The last two are unremarkable, and make the scalar cases."""
    if "f" in type:
        big = float(ml_dtypes.finfo(DTYPES[type]).max)
        values = [
            np.nan,
            np.inf,
            -np.inf,
            0.0,
            -0.0,
            1,
            -1,
            0.5,
            -0.5,
            1.5,
            2.5,
            -3.5,
            big,
            3,
            7.25,
        ]
        return stored(values, type)
    half = 2 ** (bits(type) - 1)
    return signed([0, 1, -1, -half, half - 1, half // 2 + 1, 2, -2, 7, 3, -7], type)


def operands_of(type, count):
    """Every combination of edge values. The last one has two different operands."""
    values = edge_values(type)
    combinations = np.array(list(itertools.product(values, repeat=count)), values.dtype)
    return list(np.roll(combinations, count - 1, axis=0).T)


def truncating_divide(a, b):
    return np.sign(a) * np.sign(b) * (abs(a) // abs(b))


def integer_power(a, b):
    """A negative power is the reciprocal, rounded toward zero."""
    return [
        pow(x, abs(y), 2**64) if y >= 0 or abs(x) == 1 else 0 for x, y in zip(a, b, strict=True)
    ]


def ordered_zeros(choose, sign):
    """Makes `choose` take -0.0 as less than 0.0, which NumPy leaves open."""
    return lambda a, b: np.where(a == b, np.where(np.signbit(a) == sign, a, b), choose(a, b))


def can_divide(a, b, type):
    return (b != 0) & ((a != -(2 ** (bits(type) - 1))) | (b != -1))


def can_shift(a, b, type):
    return unsigned(b, type) < bits(type)


# Each op, with how it reads its operands, its value, and where that is defined.
INTEGER_OPS = {
    "arith.addi": (signed, np.add),
    "arith.subi": (signed, np.subtract),
    "arith.muli": (signed, np.multiply),
    "arith.andi": (signed, np.bitwise_and),
    "arith.ori": (signed, np.bitwise_or),
    "arith.xori": (signed, np.bitwise_xor),
    "arith.maxsi": (signed, np.maximum),
    "arith.minsi": (signed, np.minimum),
    "arith.maxui": (unsigned, np.maximum),
    "arith.minui": (unsigned, np.minimum),
    "arith.divsi": (signed, truncating_divide, can_divide),
    "arith.divui": (unsigned, np.floor_divide, can_divide),
    "arith.floordivsi": (signed, np.floor_divide, can_divide),
    "arith.ceildivsi": (signed, lambda a, b: -(-a // b), can_divide),
    "arith.ceildivui": (unsigned, lambda a, b: -(-a // b), can_divide),
    "arith.remsi": (signed, lambda a, b: a - b * truncating_divide(a, b), lambda a, b, _: b != 0),
    "arith.remui": (unsigned, np.remainder, can_divide),
    "arith.shli": (signed, np.left_shift, can_shift),
    "arith.shrsi": (signed, np.right_shift, can_shift),
    "arith.shrui": (unsigned, np.right_shift, can_shift),
    "math.ipowi": (signed, integer_power, lambda a, b, _: (a != 0) | (b >= 0)),
}
EXACT_FLOAT_OPS = {
    2: {
        "arith.addf": np.add, "arith.subf": np.subtract, "arith.mulf": np.multiply,
        "arith.divf": np.divide, "arith.remf": np.fmod,
        "arith.maximumf": ordered_zeros(np.maximum, False), "arith.maxnumf": np.fmax,
        "arith.minimumf": ordered_zeros(np.minimum, True), "arith.minnumf": np.fmin,
    },
    1: {
        "arith.negf": np.negative, "math.absf": np.abs, "math.ceil": np.ceil,
        "math.floor": np.floor, "math.roundeven": np.rint, "math.sqrt": np.sqrt,
        "math.round": lambda x: np.copysign(np.floor(abs(x) + 0.5), x),
    },
}  # fmt: skip
APPROXIMATE_FLOAT_OPS = {
    2: {"math.atan2": np.arctan2, "math.powf": np.power},
    1: {
        "math.cbrt": np.cbrt, "math.cos": np.cos, "math.exp": np.exp, "math.expm1": np.expm1,
        "math.log": np.log, "math.log1p": np.log1p, "math.rsqrt": lambda x: 1 / np.sqrt(x),
        "math.sin": np.sin, "math.tan": np.tan, "math.tanh": np.tanh,
    },
}  # fmt: skip
RELATIONS = {
    "eq": np.equal, "ne": np.not_equal, "lt": np.less, "le": np.less_equal, "gt": np.greater,
    "ge": np.greater_equal,
}  # fmt: skip


class Elementwise(NamedTuple):
    """An op on vectors of operands, each a pair of its element type and its values."""

    op: str
    operands: list
    result: str
    expected: np.ndarray
    options: tuple = ()

    def case(self, *, scalar):
        def typed(element):
            return element if scalar else f"tensor<~{len(self.expected)}x{element}>"

        names, types = "abc"[: len(self.operands)], [typed(type) for type, _ in self.operands]
        inputs = ", ".join(f"%{name}: {type}" for name, type in zip(names, types, strict=True))
        written = types[0]
        if self.op == "arith.select":
            written = f"{types[0]}, {types[1]}"
        elif self.operands[0][0] != self.result and "cmp" not in self.op:
            written = f"{types[0]} to {typed(self.result)}"
        body = f"%r = {self.op} {', '.join('%' + name for name in names)} : {written}"
        part = -1 if scalar else slice(None)
        arguments = [stored(values, type)[part] for type, values in self.operands]
        expected = stored(self.expected, self.result)[part]
        return Case(f"{inputs} -> {typed(self.result)}", body, arguments, expected, *self.options)


def integer_ops(type):
    for op, (read, compute, *domain) in INTEGER_OPS.items():
        a, b = (read(x, type) for x in operands_of(type, 2))
        if domain:
            a, b = (x[domain[0](a, b, type)] for x in (a, b))
        if op != "math.ipowi" or type != "index":
            yield Elementwise(op, [(type, a), (type, b)], type, compute(a, b))
    [x] = operands_of(type, 1)
    yield Elementwise("math.absi", [(type, x)], type, abs(x))
    for name, relation in RELATIONS.items():
        for prefix, read in (
            [("", signed)] if name in ("eq", "ne") else [("s", signed), ("u", unsigned)]
        ):
            a, b = (read(x, type) for x in operands_of(type, 2))
            op = f"arith.cmpi {prefix}{name},"
            yield Elementwise(op, [(type, a), (type, b)], "i1", relation(a, b))


def float_ops(type):
    for table, ulps in ((EXACT_FLOAT_OPS, 0), (APPROXIMATE_FLOAT_OPS, 4)):
        for count, ops in table.items():
            for op, compute in ops.items():
                operands = operands_of(type, count)
                expected = stored(compute(*(x.astype(np.float64) for x in operands)), type)
                # XLA flushes subnormal results to zero.
                tiny = ml_dtypes.finfo(DTYPES[type]).smallest_normal
                kept = (expected == 0) | ~(abs(expected) < tiny)
                operands = [(type, x[kept]) for x in operands]
                yield Elementwise(op, operands, type, expected[kept], (ulps, "numf" not in op))
    a, b = operands_of(type, 2)
    has_nan = np.isnan(a) | np.isnan(b)
    predicates = {"false": has_nan & False, "true": has_nan | True, "ord": ~has_nan, "uno": has_nan}
    for name, relation in RELATIONS.items():
        predicates |= {f"o{name}": relation(a, b) & ~has_nan, f"u{name}": relation(a, b) | has_nan}
    for name, expected in predicates.items():
        yield Elementwise(f"arith.cmpf {name},", [(type, a), (type, b)], "i1", expected)


def casts(source, result):
    """Each cast that is legal from `source` to `result`."""
    [x], widens = operands_of(source, 1), bits(source) < bits(result)
    kinds = tuple("index" if t == "index" else "f" if "f" in t else "i" for t in (source, result))
    ops = {}
    if kinds in (("i", "index"), ("index", "i")):
        ops = {"index_cast": x, "index_castui": unsigned(x, source)}
    elif kinds == ("i", "i"):
        ops = {"extsi": x, "extui": unsigned(x, source)} if widens else {"trunci": x}
    elif kinds == ("f", "f") and bits(source) != bits(result):
        ops = {"extf" if widens else "truncf": x.astype(np.float64)}
    elif kinds == ("i", "f"):
        ops = {"sitofp": x.astype(np.float64), "uitofp": unsigned(x, source).astype(np.float64)}
    elif kinds == ("f", "i"):
        for op, read in (("fptosi", signed), ("fptoui", unsigned)):
            top = 2.0 ** (bits(result) - 1)
            values = np.concatenate([stored([-top, top, 1.5 * top], source), x])
            values = values[np.isfinite(values)]
            whole = np.array([int(value) for value in values.astype(np.float64)], object)
            fits = read(whole, result) == whole
            yield Elementwise(f"arith.{op}", [(source, values[fits])], result, whole[fits])
    if "f" in kinds and "index" not in kinds and bits(source) == bits(result):
        x = x[~np.isnan(stored(x, source).view(DTYPES[result]))]
        viewed = stored(x, source).view(DTYPES[result])
        yield Elementwise("arith.bitcast", [(source, x)], result, viewed)
        return
    for op, expected in ops.items():
        yield Elementwise(f"arith.{op}", [(source, x)], result, expected)


def select(type):
    a, b = operands_of(type, 2)
    condition = np.arange(len(a)) % 3 == 0
    operands = [("i1", condition), (type, a), (type, b)]
    return Elementwise("arith.select", operands, type, np.where(condition, a, b))


def elementwise_cases(types, pairs, *, scalar):
    with np.errstate(all="ignore"):
        ops = [op for t in types for op in (float_ops if "f" in t else integer_ops)(t)]
        ops += [*map(select, types), *(op for pair in pairs for op in casts(*pair))]
        return [op.case(scalar=scalar) for op in ops]


CAST_PAIRS = [
    pair.split(">")
    for pair in "i8>i32 i32>i8 i8>index index>i8 f32>f64 f64>f32 i8>f32 f32>i8 f32>i32".split()
]
WIDE_AND_ONE_BIT_PAIRS = [
    pair.split(">")
    for pair in "i1>i8 i64>i1 i1>index index>i1 i1>f32 f32>i1 i64>f32 f32>i64".split()
]


@pytest.mark.parametrize(
    ("form", "types", "pairs"),
    [
        ("static", ["i1", "index", "f32"], CAST_PAIRS + WIDE_AND_ONE_BIT_PAIRS),
        ("dynamic", ["i8", "f32"], CAST_PAIRS),
        ("scalar", ["i32", "f64"], CAST_PAIRS),
    ],
    ids=["static", "dynamic", "scalar"],
)
def test_elementwise_ops(form, types, pairs):
    cases = elementwise_cases(types, pairs, scalar=form == "scalar")
    assert_right(cases, "interpreter", dynamic=form == "dynamic")


@pytest.mark.slow
@pytest.mark.parametrize("type", DTYPES)
@pytest.mark.parametrize(
    ("engine", "form"), [("interpreter", "scalar"), ("interpreter", "dynamic"), ("xla", "static")]
)
def test_elementwise_ops_on_every_type(type, engine, form):
    pairs = [(type, other) for other in DTYPES if other != type]
    cases = elementwise_cases([type], pairs, scalar=form == "scalar")
    assert_right(cases, engine, dynamic=form == "dynamic")


X = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
M = np.float32([[1, -0.0, np.nan], [np.inf, 5, 6]])
TX, TM, SHAPE, SIZE = "tensor<~2x~3x~4xf32>", "tensor<~2x~3xf32>", "!shape.shape", "!shape.size"
V2, V3 = "tensor<2xindex>", "tensor<3xindex>"
BIG = 2**32 + 5  # An index that does not survive 32 bits.
i64 = np.int64


def on_x(result, body, expected):
    """A case in which `%x` is X, `%s` is its shape, and `%m` is M with the shape `%t`."""
    shapes = f"%s = shape.shape_of %x : {TX} -> {V3}\n%t = shape.shape_of %m : {TM} -> {V2}\n"
    return Case(f"%x: {TX}, %m: {TM} -> {result}", shapes + with_indices(body), [X, M], expected)


def with_indices(body):
    """Defines each `%i2` that `body` uses as the index 2, and each `%n2` as -2."""
    names = sorted(set(re.findall(r"%[in]\d+\b", body)))
    return (
        "".join(
            f"{x} = arith.constant {x[1:].replace('i', '').replace('n', '-')} : index\n"
            for x in names
        )
        + body
    )


def on_shapes(op, a, b, result, expected):
    """A case of `op` on two shapes that are known only at run time."""
    types = [f"tensor<{len(x)}xindex>" for x in (a, b)]
    body = f'%r = "{op}"(%a, %b) : ({types[0]}, {types[1]}) -> {result}'
    return Case(f"%a: {types[0]}, %b: {types[1]} -> {result}", body, [i64(a), i64(b)], expected)


def on_indices(op, a, b, compute):
    body = f"%r = {op} %a, %b : index, index -> index"
    return Case("%a: index, %b: index -> index", body, [a, b], i64(compute(a, b)))


def assuming(witness):
    """A case that negates X, provided that the witness `%w` holds."""
    region = f"%y = stablehlo.negate %x : {TX}\nshape.assuming_yield %y : {TX}"
    return on_x(TX, f"{witness}\n%r = shape.assuming %w -> ({TX}) {{\n{region}\n}}", -X)


def updated(x, index, values):
    x = x.copy()
    x[index] = values
    return x


def split_at(index, part):
    names = ["%r, %other", "%other, %r"][part]
    position = f"%i{index}" if index >= 0 else f"%n{-index}"
    body = f'{names} = "shape.split_at"(%s, {position}) : ({V3}, index) -> ({SHAPE}, {SHAPE})'
    return on_x(SHAPE, body, np.split(i64(X.shape), [index])[part])


RANK = "%k = shape.rank %t : tensor<2xindex> -> index\n"
ROWS = f"%rows = tensor.dim %m, %i0 : {TM}\n"
# fmt: off
OTHER_CASES = [
    Case("-> i1", "%r = arith.constant true", [], True),
    Case("-> i8", "%r = arith.constant 255 : i8", [], np.int8(-1)),
    Case("-> index", f"%r = arith.constant -{BIG} : index", [], i64(-BIG)),
    Case("-> f32", "%r = arith.constant -0.0 : f32", [], np.float32(-0.0)),
    Case("-> f64", "%r = arith.constant 0.1 : f64", [], 0.1),
    Case(f"-> {V2}", f"%r = arith.constant dense<[-1, {BIG}]> : {V2}", [], i64([-1, BIG])),
    Case(f"-> {V2}", f"%r = arith.constant dense<7> : {V2}", [], i64([7, 7])),
    Case("-> tensor<2xf16>", "%r = arith.constant dense<[0x7C00, 1.5]> : tensor<2xf16>", [], np.float16([np.inf, 1.5])),
    Case(f"%c: i1, %a: {TM}, %b: {TM} -> {TM}", f"%r = arith.select %c, %a, %b : {TM}", [False, M, -M], -M),
    Case("%a: f64 -> f32", "%r = arith.truncf %a to_nearest_even : f64 to f32", [0.1], np.float32(0.1)),

    on_x("tensor<?x3xf32>", f"%r = tensor.cast %m : {TM} to tensor<?x3xf32>", M),
    on_x("tensor<~6x~4xf32>", f"%r = tensor.collapse_shape %x [[0, 1], [2]] : {TX} into tensor<~6x~4xf32>", X.reshape(6, 4)),
    Case("%a: tensor<1x1xf32> -> tensor<f32>", "%r = tensor.collapse_shape %a [] : tensor<1x1xf32> into tensor<f32>", [[[3]]], np.float32(3)),
    on_x("tensor<~2x~6xf32>", f"%y = arith.negf %m : {TM}\n%r = tensor.concat dim(1) %m, %y : ({TM}, {TM}) -> tensor<~2x~6xf32>", np.hstack([M, -M])),
    on_x("index", f"%r = tensor.dim %x, %i1 : {TX}", i64(3)),
    Case(f"%x: {TX}, %k: index -> index", f"%r = tensor.dim %x, %k : {TX}", [X, 2], i64(4)),
    on_x(V2, f"{ROWS}%e = tensor.empty(%rows) : tensor<5x?xi8>\n%r = shape.shape_of %e : tensor<5x?xi8> -> {V2}", i64([5, 2])),
    Case("%a: tensor<?x4xf32>, %k: index -> tensor<?x3x2x2xf32>", "%r = tensor.expand_shape %a [[0, 1], [2, 3]] output_shape [%k, 3, 2, 2] : tensor<?x4xf32> into tensor<?x3x2x2xf32>", [X.reshape(6, 4), 2], X.reshape(2, 3, 2, 2)),
    on_x("f32", f"%r = tensor.extract %m[%i0, %i1] : {TM}", M[0, 1]),
    Case(f"%x: {TX}, %j: index, %k: index -> f32", f"%r = tensor.extract %x[%j, %k, %j] : {TX}", [X, 1, 2], X[1, 2, 1]),
    Case("%a: tensor<~2xindex>, %k: index -> index", "%r = tensor.extract %a[%k] : tensor<~2xindex>", [[1, -BIG], 1], i64(-BIG)),
    Case("%a: tensor<i1> -> i1", "%r = tensor.extract %a[] : tensor<i1>", [True], True),
    on_x("tensor<1x2x2xf32>", f"%r = tensor.extract_slice %x[1, 0, 1] [1, 2, 2] [1, 2, 2] : {TX} to tensor<1x2x2xf32>", X[1:, ::2, 1::2]),
    on_x("tensor<?x1xf32>", f"{ROWS}%r = tensor.extract_slice %x[1, 1, 3] [1, %rows, 1] [1, 1, 1] : {TX} to tensor<?x1xf32>", X[1, 1:, 3:]),
    on_x("tensor<0x3xf32>", f"%r = tensor.extract_slice %m[1, 0] [0, 3] [2, 1] : {TM} to tensor<0x3xf32>", M[:0]),
    Case(f"%x: {TX}, %k: index -> tensor<2x2xf32>", with_indices(f"%r = tensor.extract_slice %x[0, %k, %k] [2, 1, 2] [1, 1, %i2] : {TX} to tensor<2x2xf32>"), [X, 1], X[:, 1, 1::2]),
    Case("%a: index, %b: index -> tensor<2x2xindex>", "%r = tensor.from_elements %a, %b, %b, %b : tensor<2x2xindex>", [BIG, -1], i64([[BIG, -1], [-1, -1]])),
    Case("%a: f32 -> tensor<f32>", "%r = tensor.from_elements %a : tensor<f32>", [-0.0], np.float32(-0.0)),
    Case("-> tensor<0xi32>", "%r = tensor.from_elements : tensor<0xi32>", [], np.int32([])),
    Case(f"%m: {TM}, %a: f32, %k: index -> {TM}", with_indices(f"%r = tensor.insert %a into %m[%i0, %k] : {TM}"), [M, 9, 2], updated(M, (0, 2), 9)),
    Case("%m: tensor<f32>, %a: f32 -> tensor<f32>", "%r = tensor.insert %a into %m[] : tensor<f32>", [1, 9], np.float32(9)),
    Case(f"%x: {TX}, %m: tensor<2x3xf32>, %k: index -> {TX}", f"%r = tensor.insert_slice %m into %x[0, %k, 1] [2, 1, 3] [1, 1, 1] : tensor<2x3xf32> into {TX}", [X, M, 2], updated(X, np.s_[:, 2, 1:], M)),
    Case(f"%m: {TM}, %a: tensor<?xf32> -> {TM}", with_indices(f"%k = tensor.dim %a, %i0 : tensor<?xf32>\n%r = tensor.insert_slice %a into %m[1, 1] [1, %k] [1, 1] : tensor<?xf32> into {TM}"), [M, [8, 9]], updated(M, np.s_[1, 1:], [8, 9])),
    on_x("index", f"%r = tensor.rank %x : {TX}", i64(3)),
    Case(f"%x: {TX}, %s: tensor<2xi32> -> tensor<?x?xf32>", f"%r = tensor.reshape %x(%s) : ({TX}, tensor<2xi32>) -> tensor<?x?xf32>", [X, [8, 3]], X.reshape(8, 3)),
    Case("%a: f32, %k: index -> tensor<2x?xf32>", "%r = tensor.splat %a[%k] : tensor<2x?xf32>", [-0.0, 3], np.full((2, 3), -0.0, np.float32)),

    *[on_indices(f"shape.{op}", a, b, compute) for a, b in [(-7, 2), (3, BIG)] for op, compute in
      [("add", np.add), ("mul", np.multiply), ("div", np.floor_divide)]],
    *[case for op, compute in [("max", np.maximum), ("min", np.minimum)] for case in [
        Case(f"%a: {SIZE}, %b: {SIZE} -> {SIZE}", f"%r = shape.{op} %a, %b : {SIZE}, {SIZE} -> {SIZE}", [BIG, 6], compute(BIG, 6)),
        Case(f"%a: {V2} -> {SHAPE}", f"%s = shape.from_extent_tensor %a : {V2}\n%t = shape.const_shape [3, 6] : {SHAPE}\n%r = shape.{op} %s, %t : {SHAPE}, {SHAPE} -> {SHAPE}", [[1, BIG]], compute([1, BIG], [3, 6])),
    ]],
    on_shapes("shape.any", [2, 3], [2, 3], V2, i64([2, 3])),
    *[on_shapes("shape.broadcast", a, b, "tensor<?xindex>", i64(np.broadcast_shapes(a, b))) for a, b in
      [((4, 1, 0), (5, 1)), ((1, 1), (BIG, 0)), ((), (2,))]],
    on_x(V3, f"%c = shape.const_shape [3, 1] : {V2}\n%e = shape.const_shape [] : tensor<0xindex>\n%r = shape.broadcast %c, %s, %e : {V2}, {V3}, tensor<0xindex> -> {V3}", i64(X.shape)),
    on_shapes("shape.concat", [BIG], [0, 3], "tensor<?xindex>", i64([BIG, 0, 3])),
    *[on_shapes("shape.is_broadcastable", a, b, "i1", expected) for a, b, expected in
      [([2, 2], [3, 1, 2], True), ([2, 2], [3, 2], False), ([0], [1], True), ([5], [BIG], False)]],
    *[on_shapes("shape.shape_eq", a, b, "i1", a == b) for a, b in
      [([2, 3], [2, 3]), ([2, 3], [2, 4]), ([2], [2, 2]), ([5], [BIG])]],
    Case(f"-> {SHAPE}", f"%r = shape.const_shape [0, {BIG}] : {SHAPE}", [], i64([0, BIG])),
    Case(f"-> {SHAPE}", f"%c = shape.const_shape [{BIG}] : {SHAPE}\n%r = shape.concat %c, %c : {SHAPE}, {SHAPE} -> {SHAPE}", [], i64([BIG, BIG])),
    Case(f"-> {SIZE}", f"%r = shape.const_size {BIG}", [], i64(BIG)),
    on_x("index", f"%r = shape.dim %x, %i2 : {TX}, index -> index", i64(4)),
    Case(f"%a: index, %b: index -> {SHAPE}", "%r = shape.from_extents %a, %b : index, index", [BIG, 0], i64([BIG, 0])),
    Case(f"-> {SHAPE}", '%r = "shape.from_extents"() : () -> !shape.shape', [], i64([])),
    on_x(V3, f"%h = shape.from_extent_tensor %s : {V3}\n%r = shape.to_extent_tensor %h : {SHAPE} -> {V3}", i64(X.shape)),
    on_x("index", f"%r = shape.get_extent %s, %i1 : {V3}, index -> index", i64(3)),
    Case(f"%s: {V2}, %k: index -> index", f"%r = shape.get_extent %s, %k : {V2}, index -> index", [[2, BIG], 1], i64(BIG)),
    Case("%a: index -> index", f"%h = shape.index_to_size %a\n%r = shape.size_to_index %h : {SIZE}", [BIG], i64(BIG)),
    on_x("index", f"%r = shape.num_elements %s : {V3} -> index", i64(X.size)),
    Case(f"%s: {V2} -> index", f"%r = shape.num_elements %s : {V2} -> index", [[BIG, 2**20]], i64(BIG * 2**20)),
    Case("%s: tensor<0xindex> -> index", "%r = shape.num_elements %s : tensor<0xindex> -> index", [i64([])], i64(1)),
    on_x("index", f"%r = shape.rank %s : {V3} -> index", i64(3)),
    on_x(SIZE, f"%h = shape.shape_of %x : {TX} -> {SHAPE}\n%r = shape.rank %h : {SHAPE} -> {SIZE}", i64(3)),
    Case("%a: tensor<f32> -> tensor<0xindex>", "%r = shape.shape_of %a : tensor<f32> -> tensor<0xindex>", [1], i64([])),
    *[split_at(index, part) for index, part in [(1, 0), (1, 1), (-1, 0), (-1, 1), (3, 1), (-3, 0)]],
    Case(f"%a: tensor<2xi32> -> {SHAPE}", f"%r = shape.value_as_shape %a : tensor<2xi32> -> {SHAPE}", [[4, 5]], i64([4, 5])),

    assuming("%w = shape.const_witness true"),
    assuming(f"%c = shape.const_shape [3, 1] : {V2}\n%w = shape.cstr_broadcastable %s, %c : {V3}, {V2}"),
    assuming(f"%c = shape.const_shape [2, 3] : {V2}\n%u = shape.cstr_eq %t, %c : {V2}, {V2}\n%v = shape.const_witness true\n%w = shape.assuming_all %u, %v"),
    assuming(f'{ROWS}%c = arith.cmpi eq, %rows, %i2 : index\n%w = shape.cstr_require %c, "two rows"'),
    on_x("index", f'{ROWS}%c = arith.cmpi eq, %rows, %i2 : index\ncf.assert %c, "two rows"\n%r = arith.addi %rows, %rows : index', i64(4)),
]
REJECTED = {
    "a witness fails": assuming("%w = shape.const_witness false"),
    "cannot be broadcast together": assuming(f"%w = shape.cstr_broadcastable %s, %t : {V3}, {V2}"),
    "the shapes must be equal": assuming(f"%c = shape.const_shape [2, 4] : {V2}\n%w = shape.cstr_eq %t, %c : {V2}, {V2}"),
    "one row": assuming(f'{ROWS}%c = arith.cmpi eq, %rows, %i1 : index\n%w = shape.cstr_require %c, "one row"'),
    "three rows": on_x("index", f'{ROWS}%c = arith.cmpi eq, %rows, %i3 : index\ncf.assert %c, "three rows"\n%r = arith.addi %rows, %rows : index', None),
    "shape.split_at: its index 4 is out of range": split_at(4, 0),
    "shape.split_at: its index -4 is out of range": split_at(-4, 0),
    "tensor.insert_slice: its strides must be 1": Case(f"%m: {TM}, %a: tensor<2xf32> -> {TM}", f"%r = tensor.insert_slice %a into %m[0, 0] [1, 2] [1, 2] : tensor<2xf32> into {TM}", [M, [8, 9]], None),
    "arith.truncf: .*rounding mode": Case("%a: f64 -> f32", "%r = arith.truncf %a downward : f64 to f32", [0.1], None),
}
# fmt: on


@pytest.mark.parametrize("dynamic", [False, True], ids=["static", "dynamic"])
@pytest.mark.parametrize("engine", ["interpreter", slow("xla")])
def test_constants_and_shape_and_tensor_ops(engine, dynamic):
    assert_right(OTHER_CASES, engine, dynamic=dynamic)


@pytest.mark.parametrize("message", REJECTED)
def test_a_failed_constraint_or_an_unsupported_form_is_an_error(message):
    with pytest.raises(ValueError, match=message):
        evaluate([REJECTED[message]], dynamic=True)


def test_every_converted_op_has_a_case():
    cases = [*elementwise_cases(["i8", "f32"], CAST_PAIRS, scalar=True), *OTHER_CASES]
    text = "\n".join(case.body for case in cases)
    assert {*ARITH, *SHAPE_OPS} - set(re.findall(r"\w+\.\w+", text)) == set()
    assert [len(set(re.findall(rf"cmp{kind} (\w+)", text))) for kind in "if"] == [10, 16]
