"""Barriers between ops that IREE 3.14 fails to compile, or gets wrong, when it fuses them."""

from __future__ import annotations

from stablehlo_ext._bindings import Value, defining_op, ir
from stablehlo_ext.consumers.iree.counted_loops import is_counted
from stablehlo_ext.consumers.iree.opaque_ops import BARRIER, FUSION_BARRIER, barrier
from stablehlo_ext.consumers.workaround import Workaround, WorkaroundPass
from stablehlo_ext.core.operations import blocks, terminator
from stablehlo_ext.ops.shape_operands import cast
from stablehlo_ext.ops.symbols import is_public
from stablehlo_ext.passes.editing import ints_attr
from stablehlo_ext.passes.tensor_rewrites import on_tensors
from stablehlo_ext.tensor.tensor import Tensor, full, refine_shape
from stablehlo_ext.types.dims import dims_of, element_type, is_dynamic, with_element

_HAVE_SCALAR_BODIES = "map reduce reduce_window scatter select_and_scatter sort".split()


def _after_scalar_slice(op: ir.Operation) -> None:
    """Puts a barrier after a `dynamic_slice` of one element."""
    is_done = any(use.owner.name == BARRIER for use in op.result.uses)
    if not is_done and set(ints_attr(op, "slice_sizes")) == {1}:
        with ir.InsertionPoint.after(op):
            hidden = barrier(op.result)
        op.result.replace_all_uses_except(hidden.result, hidden)


def _before_reverse(op: ir.Operation) -> None:
    """Puts a barrier between a strided `slice` and a `reverse`."""
    source = defining_op(op.operands[0])
    if (
        source is not None
        and source.name == "stablehlo.slice"
        and max(ints_attr(source, "strides"), default=1) > 1
    ):
        op.operands[0] = barrier(op.operands[0]).result


def _before_counted_loop(loop: ir.Operation) -> None:
    """Puts a barrier on each static tensor that is computed for a counted loop's first state.

    Any other loop has a barrier inside, which serves as well. It must not have one here, because
    IREE wraps it in a branch, and fails if two branches start loops from one barrier's result.
    """
    if not is_counted(loop):
        return
    cond, body = blocks(loop)
    for i, (value, following) in enumerate(
        zip(loop.operands, terminator(body).operands, strict=True)
    ):
        is_carried = following != body.arguments[i] and not list(cond.arguments[i].uses)
        if is_carried and _is_static(value) and _may_be_computed(value):
            loop.operands[i] = barrier(value).result


def _is_static(value: Value) -> bool:
    return dims_of(value.type) is not None and not is_dynamic(value.type)


def _may_be_computed(value: Value) -> bool:
    """Whether `value` may be the result of a kernel, once IREE has inlined every function."""
    if (source := defining_op(value)) is not None:
        return source.name not in (BARRIER, "stablehlo.constant")
    owner = ir.BlockArgument(value).owner.owner.operation
    return owner.name == "func.func" and not is_public(owner)


def _after_next_state(loop: ir.Operation) -> None:
    """Puts one barrier on the static tensors that a loop's body changes.

    Any of them may turn out to be a constant or a repeat, once IREE has inlined and folded the
    body. With a barrier for each, IREE would merge the barriers of a repeat. The barrier also
    reads the scalars that the condition reads, so that the body is sure to use them.
    """
    cond, body = blocks(loop)
    last = terminator(body)
    changed = [i for i, v in enumerate(last.operands) if v != body.arguments[i] and _is_static(v)]
    if is_counted(loop) or all(_follows_barrier(last.operands[i]) for i in changed):
        return
    tested = [
        i for i in changed if dims_of(last.operands[i].type) == () and list(cond.arguments[i].uses)
    ]
    with ir.InsertionPoint(last):
        hidden = barrier(*[last.operands[i] for i in changed], *[body.arguments[i] for i in tested])
    for i, value in zip(changed, hidden.results, strict=False):
        last.operands[i] = value


def _follows_barrier(value: Value) -> bool:
    """Whether `value` is, or is a reshape of, a result of our barrier that nothing else uses."""
    source = defining_op(value)
    if source is None or len(list(value.uses)) > 1:
        return False
    is_reshape = source.name == "stablehlo.reshape"
    return (
        _follows_barrier(source.operands[0]) if is_reshape else FUSION_BARRIER in source.attributes
    )


def _to_unsigned(op: ir.Operation) -> None:
    """Puts a barrier before the conversion of a signless scalar to an unsigned type."""
    value = op.operands[0]
    is_scalar = dims_of(value.type) == () and getattr(element_type(value), "is_signless", False)
    is_unfused = getattr(defining_op(value), "name", "") in (BARRIER, "stablehlo.constant")
    is_unsigned = getattr(element_type(op.result), "is_unsigned", False)
    if is_scalar and is_unsigned and not is_unfused and not _is_in_scalar_body(op):
        op.operands[0] = barrier(value).result


def _is_in_scalar_body(op: ir.Operation) -> bool:
    """Whether `op` is in the body of a sort, a reduction or the like, which can hold no barrier."""
    parent = op.parent
    return parent is not None and parent.name.removeprefix("stablehlo.") in _HAVE_SCALAR_BODIES


def _size_of_unsigned(op: ir.Operation) -> None:
    """Reads the size of a dynamic unsigned tensor from a signless copy."""
    value = op.operands[0]
    if is_dynamic(value.type) and getattr(element_type(value), "is_unsigned", False):
        op.operands[0] = cast(value, with_element(value, ir.IntegerType.get_signless(32)))


def _hide_positions(sort: ir.Operation) -> None:
    """Puts a barrier between an `iota`, or a broadcast of one, and the sort of two operands."""
    source = defining_op(sort.operands[1]) if len(sort.operands) == 2 else None
    if source is not None and source.name in ("stablehlo.iota", "stablehlo.broadcast_in_dim"):
        sort.operands[1] = barrier(sort.operands[1]).result


def _use_each_result(op: ir.Operation, *_: Tensor) -> None:
    """Makes one result of a dynamic sort depend on the unused ones, without changing it."""
    unused = [result for result in op.results if not list(result.uses)]
    used = next((result for result in op.results if result not in unused), None)
    if unused and used is not None and dims_of(used.type) and is_dynamic(used.type):
        users = [(use.owner, use.operand_number) for use in used.uses]
        with ir.InsertionPoint.after(op):
            x = Tensor(used)
            never = next(size for size in x.shape if isinstance(size, Tensor)) < 0
            for other in unused:
                x = (never & (refine_shape(Tensor(other), x.shape) != 0)).where(
                    full((), 0, x.dtype), x
                )
            tied = cast(x.value, used.type)
        for user, number in users:
            user.operands[number] = tied


IREE_FUSION_BARRIERS = WorkaroundPass(
    "iree-fusion-barriers",
    "Puts barriers between ops that IREE must not fuse.",
    [
        Workaround(
            "scalar_slice",
            "It cannot compile arithmetic that is fused with a slice of one element.",
            "dynamic_slice",
            _after_scalar_slice,
        ),
        Workaround(
            "unsigned_scalar",
            "It computes sizes and counters on the host, where it has no unsigned types.",
            "convert",
            _to_unsigned,
        ),
        Workaround(
            "unsigned_size",
            "It cannot read the size of a dynamic unsigned tensor.",
            "get_dimension_size",
            _size_of_unsigned,
        ),
        Workaround(
            "reversed_slice",
            "It cannot compile a reversal that is fused with a strided slice.",
            "reverse",
            _before_reverse,
        ),
        Workaround(
            "sliced_sort",
            "It turns a sliced sort of values and their positions into a top-k that is not stable.",
            "sort",
            _hide_positions,
        ),
        Workaround(
            "unused_sort_result",
            "It puts an unused result of a dynamic sort on the stack.",
            "sort",
            on_tensors(_use_each_result),
        ),
        Workaround(
            "initial_state",
            "It can schedule a loop before its first state, if a later op uses that state too.",
            "while",
            _before_counted_loop,
        ),
        Workaround(
            "next_state",
            "Its compiler crashes on a loop whose body returns a constant or one value twice, "
            "or ignores what the condition reads.",
            "while",
            _after_next_state,
        ),
    ],
)
