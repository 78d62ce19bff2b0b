"""The public loops, which follow `jax.lax.while_loop` and `jax.lax.fori_loop`."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from stablehlo_ext.core import arguments
from stablehlo_ext.core.context import ambient_location, context_at
from stablehlo_ext.core.rollback import transaction
from stablehlo_ext.ops.shape_operands import cast
from stablehlo_ext.tensor import indexing
from stablehlo_ext.tensor.extents import format_shape, sizes_differ
from stablehlo_ext.tensor.functions import as_integer
from stablehlo_ext.tensor.intervals import hull
from stablehlo_ext.tensor.tensor import (
    Tensor,
    as_operand,
    as_tensor,
    common_dtype,
    convert_checked,
    from_value,
    interval_of,
    is_weak,
    promote,
    weakly_typed,
)


def while_loop(
    cond_fun: Callable[[Any], Any], body_fun: Callable[[Any], Any], init_val: Any
) -> Any:
    """Emits `while cond_fun(state): state = body_fun(state)`, and returns the final state.

    The state starts as `init_val`: a tensor, or nested tuples, lists and dicts of tensors.
    `body_fun` must keep its structure, shapes and dtypes. A Python number in `init_val` takes the
    dtype that `body_fun` gives it. To find that dtype, `body_fun` is called up to twice more.
    """
    cond, body = _traced(cond_fun, "cond_fun"), _traced(body_fun, "body_fun")

    def condition(*leaves: Tensor) -> Tensor:
        result = as_tensor(cond(state.pack(leaves)), name="the result of cond_fun")
        if result.ndim or result.kind != "b":
            raise TypeError(f"cond_fun must return a 0-d boolean, got {result.type}")
        return result

    with transaction():
        state = _State(init_val)
        state.infer_dtypes(body)
        final = indexing.while_loop(
            condition, lambda *leaves: state.unpack(body(state.pack(leaves))), *state.leaves
        )
        return _unflatten(init_val, iter(final))


def fori_loop(lower: Any, upper: Any, body_fun: Callable[[Any, Any], Any], init_val: Any) -> Any:
    """Emits `for i in range(lower, upper): state = body_fun(i, state)`, and returns the state.

    The bounds are ints or 0-d integer tensors. `i` is a 0-d `Tensor` that is weakly typed, like
    a Python int. The state is as in `while_loop`.
    """
    body = _traced(body_fun, "body_fun")

    def step(i: Tensor, *leaves: Tensor) -> list[Tensor]:
        return [i + 1, *state.unpack(body(weakly_typed(i, indices), state.pack(leaves)))]

    with transaction():
        start, stop = as_integer(lower, "lower"), as_integer(upper, "upper")
        low, high = interval_of(start).low, interval_of(stop).high
        is_narrow = hull(*interval_of(start), max(low, high)).fits(np.int32)
        first = as_tensor(start, np.int32 if is_narrow else np.int64)
        indices, state = hull(low, max(low, high - 1)), _State(init_val)
        # The body of a loop that never runs may index an empty tensor.
        with contextlib.suppress(*[IndexError, ValueError] * (low >= high)):
            state.infer_dtypes(lambda value: body(weakly_typed(first, indices), value))
        final = [as_tensor(x, x.dtype) for x in state.leaves]
        if low < high:
            final = indexing.while_loop(lambda i, *_: i < stop, step, first, *final)[1:]
        return _unflatten(init_val, iter(final))


def _traced(function: Any, name: str) -> Callable[..., Any]:
    """Wraps a user's function, so that its ops get their own lines and not that of the loop."""
    if not callable(function):
        raise arguments.wrong_type(name, "callable", function)
    location = ambient_location(context_at(None))

    def call(*args: Any) -> Any:
        with location:
            return function(*args)

    return call


class _Discard(Exception):
    """Leaves a transaction without keeping its ops."""


class _State:
    """The state of a loop, as a flat list of tensors and the structure that holds them."""

    def __init__(self, init_val: Any) -> None:
        self._structure = init_val
        items = _flatten(init_val, init_val, "")
        self._paths = [path for path, _ in items]
        self._operands = [as_operand(item, f"init_val{path}") for path, item in items]
        self.leaves = [x if isinstance(x, Tensor) else promote(x)[0] for x in self._operands]

    def infer_dtypes(self, body: Callable[[Any], Any]) -> None:
        """Converts each weakly typed leaf to the dtype that `body` promotes it to.

        The first trial knows the initial values, so that 0 can become a uint8. The second does
        not, so that an integer that may outgrow int32 becomes an int64.
        """
        for _ in range(2):
            if not any(map(is_weak, self.leaves)):
                return
            with contextlib.suppress(_Discard), transaction():
                results = self._results(body(_unflatten(self._structure, iter(self.leaves))))
                raise _Discard
            for i, (old, new) in enumerate(zip(self.leaves, results, strict=True)):
                if is_weak(old):
                    dtype, name = common_dtype(old, new), f"init_val{self._paths[i]}"
                    leaf = convert_checked(self._operands[i], dtype, name)
                    self.leaves[i] = weakly_typed(leaf) if is_weak(new) else leaf

    def pack(self, values: Iterable[Tensor]) -> Any:
        """The state as the user's functions get it, from the arguments of a loop's region."""
        pairs = zip(values, self.leaves, strict=True)
        return _unflatten(self._structure, (weakly_typed(x) if is_weak(y) else x for x, y in pairs))

    def unpack(self, returned: Any) -> list[Tensor]:
        """The leaves of the state that the body returned. One that changed type is an error."""
        leaves = []
        for path, old, new in zip(self._paths, self.leaves, self._results(returned), strict=True):
            if is_weak(new) and common_dtype(as_tensor(old, old.dtype), new) == old.dtype:
                new = convert_checked(new, old.dtype, f"the new state{path}")
            new = as_tensor(new)
            is_same_shape = new.ndim == old.ndim and not any(
                map(sizes_differ, new.shape, old.shape)
            )
            if new.dtype != old.dtype or not is_same_shape:
                raise TypeError(
                    f"body_fun must keep the type of init_val{path}, which is "
                    f"{old.dtype}{format_shape(old.shape)}, "
                    f"but it returned {new.dtype}{format_shape(new.shape)}"
                )
            leaves.append(from_value(cast(new.value, old.type), old.shape))
        return leaves

    def _results(self, returned: Any) -> list[Any]:
        items = _flatten(returned, self._structure, "")
        return [as_operand(item, f"the new state{path}") for path, item in items]


def _flatten(tree: Any, like: Any, path: str) -> list[tuple[str, Any]]:
    """The leaves of `tree` with their paths. It must have the structure of `like`."""
    if (found := _describe(tree)) != (expected := _describe(like)):
        raise TypeError(
            f"body_fun must keep the structure of init_val{path}, which is {expected}, "
            f"but it returned {found}"
        )
    if not isinstance(like, (dict, list, tuple)):
        return [] if like is None else [(path, tree)]
    keys = like if isinstance(like, dict) else range(len(like))
    return [leaf for key in keys for leaf in _flatten(tree[key], like[key], f"{path}[{key!r}]")]


def _describe(tree: Any) -> str:
    if isinstance(tree, dict):
        return f"a dict with the keys {', '.join(sorted(map(repr, tree)))}"
    if isinstance(tree, (list, tuple)):
        return f"a sequence of length {len(tree)}"
    return "None" if tree is None else "one tensor"


def _unflatten(like: Any, leaves: Iterator[Tensor]) -> Any:
    """The next of `leaves`, in the structure of `like`."""
    if isinstance(like, dict):
        return {key: _unflatten(item, leaves) for key, item in like.items()}
    if isinstance(like, (list, tuple)):
        return getattr(like, "_make", type(like))([_unflatten(item, leaves) for item in like])
    return None if like is None else next(leaves)
