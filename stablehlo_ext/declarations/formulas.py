"""Evaluating a formula for a dimension size, such as `min(m, n) + 1`, from its syntax tree."""

from __future__ import annotations

import ast
import functools
import operator
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple


class Arithmetic(NamedTuple):
    """`min` and `max` for one kind of size: integers, 0-d Tensors, or JAX's symbolic sizes."""

    min: Callable[[Any, Any], Any] = min
    max: Callable[[Any, Any], Any] = max


ON_INTEGERS = Arithmetic()
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.USub: operator.neg,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
    # The exponent is clamped so that a formula from a file cannot exhaust memory.
    ast.Pow: lambda base, exponent: base ** min(max(exponent, 0), 64),
}


def evaluate_formula(
    formula: ast.expr, sizes: Mapping[str, Any], arithmetic: Arithmetic = ON_INTEGERS
) -> Any:
    """Returns the value of `formula`, or None if it uses a name whose size is unknown.

    It accepts the syntax of type patterns, and the syntax in which JAX prints symbolic sizes.
    Anything else is a SyntaxError. A division by zero is a ZeroDivisionError.
    """
    functions: dict[str, Any] = {
        "min": lambda *parts: functools.reduce(arithmetic.min, parts),
        "max": lambda *parts: functools.reduce(arithmetic.max, parts),
        "non_negative": lambda size: arithmetic.max(size, 0),
        "floordiv": operator.floordiv,
        "mod": operator.mod,
    }

    def apply(function: Callable[..., Any], *nodes: ast.expr) -> Any:
        parts = [value_of(node) for node in nodes]
        return None if any(part is None for part in parts) else function(*parts)

    def value_of(node: ast.expr) -> Any:
        match node:
            case ast.Name(id=name):
                return sizes.get(name)
            case ast.Constant(value=int(number)):
                return number
            case ast.UnaryOp(op=op, operand=operand) if type(op) in _OPERATORS:
                return apply(_OPERATORS[type(op)], operand)
            case ast.BinOp(left=left, op=op, right=right) if type(op) in _OPERATORS:
                return apply(_OPERATORS[type(op)], left, right)
            case ast.Call(func=ast.Name(id=name), args=parts) if name in functions:
                return apply(functions[name], *parts)
        raise SyntaxError(f"{ast.unparse(node)} is not a formula for a size")

    return value_of(formula)
