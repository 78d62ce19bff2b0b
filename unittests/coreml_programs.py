"""Converts a module for Core ML, and computes what the converted program means.

Only Apple's systems can run a model. `run` walks the program instead, and has coremltools fold each
op on constants. That checks the converter and its passes, and not Core ML's runtime.
"""

import logging

import jax
import numpy as np
from jax import lax


def convert(module):
    """The program in the model that coremltools makes, as docs/coreml.md describes it."""
    logging.getLogger("coremltools").setLevel(logging.ERROR)
    import coremltools as ct
    import stablehlo_coreml
    from jax.interpreters.mlir import ir, make_ir_context

    parsed = ir.Module.parse(str(module), make_ir_context())
    model = ct.convert(
        stablehlo_coreml.convert(parsed, ct.target.iOS18),
        source="milinternal",
        minimum_deployment_target=ct.target.iOS18,
        compute_precision=ct.precision.FLOAT32,
        pass_pipeline=stablehlo_coreml.build_pass_pipeline(),
        skip_model_load=True,
    )
    return model._mil_program.functions["main"]


def run(module, *args):
    """The results of the converted `module`. An integer that overflows is an AssertionError."""
    try:
        main = convert(module)
    except (AssertionError, AttributeError, IndexError, KeyError, TypeError) as error:
        raise ValueError(f"the converter failed: {error!r}") from error
    [entry] = [f for f in module.body.operations if f.name.value == "main"]
    inputs = zip(main.inputs.values(), args, strict=True)
    with np.errstate(all="ignore"):
        results = _run_block(main, {var: np.reshape(x, var.shape) for var, x in inputs})
    kinds = {"f32": np.float32, "i32": np.int32, "i1": np.bool_}
    pairs = zip(results, entry.type.results, strict=True)
    return [np.reshape(x, t.shape).astype(kinds[str(t.element_type)]) for x, t in pairs]


def _run_block(block, outer):
    known = dict(outer)
    for op in block.operations:
        if op.op_type == "const":
            results = [op.outputs[0].val]
        elif op.op_type == "while_loop":
            results = _run_loop(op, known)
        else:
            inputs = {name: jax.tree.map(known.get, given) for name, given in op.inputs.items()}
            results = _run_op(op.op_type, inputs)
        known.update(zip(op.outputs, results, strict=True))
    return [known[var] for var in block.outputs]


def _run_loop(op, known):
    def run_region(block):
        return _run_block(block, known | dict(zip(block.inputs, state, strict=True)))

    state = [known[var] for var in op.loop_vars]
    for _ in range(1000):
        if not run_region(op.blocks[0])[0].all():
            return state
        state = run_region(op.blocks[1])
    raise AssertionError("the loop does not end")


def _run_op(name, inputs):
    import coremltools as ct
    from coremltools.converters.mil.mil import Builder, Function

    if name in _UFUNCS:  # They are most of a program, and the builder is slow.
        operands = [np.asarray(inputs[key]) for key in ("x", "y") if key in inputs]
        result = _UFUNCS[name](*operands)
        if result.dtype.kind == "i":
            exact = _UFUNCS[name](*[x.astype(np.int64) for x in operands])
            assert np.array_equal(result, exact), f"{name} overflows"
        return [result]
    if name in _BY_SPECIFICATION:
        return [np.asarray(_BY_SPECIFICATION[name](**inputs))]
    with Function({}, opset_version=ct.target.iOS18):
        results = [x.val for x in jax.tree.leaves(getattr(Builder, name)(**inputs))]
    if any(x is None for x in results):
        raise NotImplementedError(name)
    return list(map(np.asarray, results))


def _conv(x, weight, strides, pad, dilations, groups, pad_type, bias=0):
    edges = np.reshape(pad, (-1, 2)).tolist()
    y = lax.conv_general_dilated(x, weight, strides, edges, None, dilations, None, int(groups))
    return y + np.reshape(bias, (-1, *[1] * len(edges)))


def _max_pool(x, kernel_sizes, strides, pad, **_):
    edges = [(0, 0), (0, 0), *np.reshape(pad, (-1, 2)).tolist()]
    return lax.reduce_window(x, -np.inf, lax.max, (1, 1, *kernel_sizes), (1, 1, *strides), edges)


def _scatter_nd(data, indices, updates, mode, **_):
    result, where = np.array(data), tuple(np.moveaxis(indices, -1, 0))
    if mode == "update":
        result[where] = updates
    else:
        {"max": np.maximum, "min": np.minimum, **_UFUNCS}[mode].at(result, where, updates)
    return result


_UFUNCS = {"abs": np.abs, "add": np.add, "mul": np.multiply, "sub": np.subtract}
_UFUNCS |= {
    name: getattr(np, name)
    for name in """equal greater greater_equal less less_equal logical_and logical_not logical_or
    logical_xor maximum minimum not_equal sign""".split()
}
# The ops that coremltools does not fold, or folds without their `epsilon`.
_BY_SPECIFICATION = {
    "conv": _conv,
    "gather_nd": lambda x, indices, **_: x[tuple(np.moveaxis(indices, -1, 0))],
    "log": lambda x, epsilon: np.log(x + np.float64(epsilon)).astype(x.dtype),
    "max_pool": _max_pool,
    "rsqrt": lambda x, epsilon: 1 / np.sqrt(x + epsilon),
    "scatter_nd": _scatter_nd,
    "select": lambda cond, a, b: np.where(cond, a, b),
    "silu": lambda x: x / (1 + np.exp(-x)),
}
