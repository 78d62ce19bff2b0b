import inspect
import tracemalloc

import numpy as np
import programs
import pytest
from support import ROOT, T, constant

import stablehlo_ext as sx
from stablehlo_ext import ir


@pytest.mark.parametrize("cls", sx.DYNAMIC_OPS)
def test_every_rule_has_a_negative_lit_case(cls):
    name = cls.target.removeprefix("stablehlo.dynamic_")
    found, context = [], sx.make_ir_context()
    for path in (ROOT / "lit_tests" / "dynamic").glob(f"{name}_*.mlir"):
        for chunk in path.read_text().split("// -----"):
            found += sx.diagnose(sx.parse(chunk, context=context))
    # The first two rules, on arity and attributes, have a message for each way to break them.
    general, specific = cls.rules[:2], cls.rules[2:]
    assert {rule.label for rule in general} <= {diagnostic.label for diagnostic in found}
    messages = "\n".join(diagnostic.message for diagnostic in found)
    assert [
        rule for rule in specific if f"({rule.label}): expects {rule.text}" not in messages
    ] == []


@pytest.mark.parametrize("name", programs.PROGRAMS)
def test_whatever_jax_exports_verifies(name):
    found = sx.diagnose(sx.parse(programs.export(name)))
    assert [d.severity for d in found] == (["warning"] if name == "topk_metadata" else [])


def test_a_diagnostic_points_to_the_users_python_line():
    [warning] = sx.diagnose(sx.parse(programs.export("topk_metadata")))
    lines, first = inspect.getsourcelines(programs.topk_metadata)
    assert warning.place[:2] == (programs.__file__, first + len(lines) - 1)
    assert "return lax.top_k(x, k.shape[0])" in warning.render()


def only(cls, name):
    [adaptor] = cls.find(sx.parse(programs.export(name)))
    return adaptor, list(adaptor.operation.operands), list(adaptor.operation.results)


def test_reduce_window_accessors():
    op, operands, results = only(sx.DynamicReduceWindowOpAdaptor, "pool_variadic_argmax")
    assert (op.inputs, op.init_values, op.results) == (operands[:2], operands[2:4], results)
    window = [op.window_dimensions, op.window_strides, op.base_dilations, op.window_dilations]
    assert [*window, op.padding] == operands[4:]
    assert isinstance(op.body, ir.Region)
    assert len(op.body.blocks[0].arguments) == 4


def test_rng_accessors():
    op, operands, results = only(sx.DynamicRngBitGeneratorOpAdaptor, "rng_dropout_rbg")
    assert ([op.initial_state, op.output_shape], [op.output_state, op.output]) == (
        operands,
        results,
    )
    assert op.rng_algorithm == "DEFAULT"


def test_top_k_accessors():
    op, operands, results = only(sx.DynamicTopKOpAdaptor, "topk_sampling")
    assert ([op.operand, op.k], [op.values, op.indices], op.is_stable) == (operands, results, True)


def test_approx_top_k_accessors_skip_shape_operands():
    op, operands, results = only(sx.DynamicApproxTopKOpAdaptor, "approx_mips")
    assert [*op.inputs, *op.initial_values, op.k, *op.result_shapes] == operands
    assert (op.num_inputs, op.outputs, op.reduction_dim) == (2, results, 1)
    assert op.comparator.sym_name.value == op.called_computations[0]


def test_mlirs_findings_come_with_ours(m):
    op = sx.dynamic_top_k(constant([1.0, 2.0]), 1).operation
    op.results[1].set_type(T("tensor<1xindex>"))
    assert [d.label for d in sx.diagnose(m)] == ["mlir", "O2"]
    del op.attributes["call_target_name"]
    assert [d.label for d in sx.diagnose(m)] == ["mlir"]


def test_a_chain_of_callees_longer_than_pythons_stack():
    chain = "\n".join(
        f"func.func @f{i}() {{ call @f{i + 1}() : () -> ()\n return }}" for i in range(3000)
    )
    call = "stablehlo.custom_call @k() {called_computations = [@f0]} : () -> ()"
    assert sx.diagnose(sx.parse(f"{chain}\nfunc.func @f3000() {{ return }}\n{call}")) == []


def test_a_large_constant_is_not_copied(m):
    large = constant(np.arange(2**20))
    operands = [large, constant(0), large, large, large, large, large]
    sx.custom_call("stablehlo.dynamic_reduce_window", result_types=[large.type], operands=operands)
    sx.diagnose(m)  # Imports what it needs.
    tracemalloc.start()
    labels = {d.label for d in sx.diagnose(m)}
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert labels >= {"C4", "I7"}
    assert peak < 2**20
