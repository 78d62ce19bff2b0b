"""Runs one step of `stablehlo-ext-opt`: an MLIR pass, or a pass or transform of the library."""

from __future__ import annotations

import dataclasses
import sys
from typing import TYPE_CHECKING, Any

from stablehlo_ext._bindings import defining_op, ir, passmanager
from stablehlo_ext.cli import command
from stablehlo_ext.cli.opt_flags import OptOptions, Transform
from stablehlo_ext.cli.pipelines import OWN_PREFIX, RECONCILE_CASTS, PassStep, own_passes
from stablehlo_ext.cli.timing import Timer
from stablehlo_ext.core.context import entered
from stablehlo_ext.core.diagnostics import Diagnostic, capture
from stablehlo_ext.core.escaping import escape_controls
from stablehlo_ext.core.operations import find_ops, is_unused
from stablehlo_ext.declarations.registry import Kernels
from stablehlo_ext.passes.inlining import inline_calls
from stablehlo_ext.passes.instrumentation import PassBody, observing
from stablehlo_ext.passes.legalize.mhlo import convert_mhlo, mhlo_ops

if TYPE_CHECKING:
    from stablehlo_ext.consumers.consumer import Consumer


@dataclasses.dataclass(frozen=True)
class OwnSteps:
    """Runs the library's transforms and passes, with the timing and dumps that flags ask for."""

    options: OptOptions
    timer: Timer
    kernels: Kernels
    consumer: Consumer | None

    def run(self, step: Transform | PassStep, module: ir.Module) -> ir.Module:
        """Returns the changed module, and leaves `module` as it is."""
        if isinstance(step, PassStep):
            return self._observed(step.name, module, lambda: self._own_pass(step, module)) or module
        with observing(lambda name, *rest: self._observed(OWN_PREFIX + name, *rest)):
            return (
                self._observed(step.name, module, lambda: self._transform(step, module)) or module
            )

    def _observed(self, name: str, module: ir.Module, body: PassBody) -> ir.Module | None:
        if self.options.mlir_print_ir_before_all:
            _dump(f"Before {name}", module, self.options)
        with self.timer.measuring(name):
            result = body()
        if self.options.mlir_print_ir_after_all:
            _dump(f"After {name}", result or module, self.options)
        return result

    def _own_pass(self, step: PassStep, module: ir.Module) -> ir.Module:
        from stablehlo_ext.transforms.decompose import run_alone

        found = own_passes()[step.name]
        return run_alone(found, module, self.consumer, self.options.keep, self.kernels)

    def _transform(self, step: Transform, module: ir.Module) -> ir.Module:
        from stablehlo_ext.transforms.decompose import decompose, expand
        from stablehlo_ext.transforms.specialize import specialize

        options, drops = self.options, self.options.drop_shape_assertions
        shared: dict[str, Any] = {
            "consumer": self.consumer,
            "kernels": self.kernels,
            "platform_index": options.platform_index,
            "entry": options.entry,
        }
        if step.name == "specialize":
            return specialize(module, step.arg_types, sizes=dict(options.sizes) or None, **shared)
        if step.name == "decompose":
            shared |= {"keep": options.keep, "drop_callbacks": options.drop_callbacks}
            return decompose(module, drop_shape_assertions=drops, **shared)
        return expand(module, drop_shape_assertions=drops)


def _dump(title: str, module: ir.Module, options: OptOptions) -> None:
    print(f"// -----// IR Dump {escape_controls(title)} //----- //", file=sys.stderr, flush=True)
    command.printer(module, options)(sys.stderr.buffer)
    sys.stderr.buffer.flush()


def run_pass(step: PassStep, module: ir.Module, options: OptOptions) -> list[Diagnostic]:
    """Runs an MLIR pass on `module` in place, and returns its diagnostics."""
    with entered(module.context):
        if step.name == RECONCILE_CASTS:
            _reconcile_casts(module)
            return []
        if step.name.startswith("stablehlo-") and mhlo_ops(find_ops(module.operation)):
            convert_mhlo(module)
        if step.name == "inline" and not step.nests:
            inline_calls(module)  # jaxlib lacks the inliner hooks, so MLIR's pass only cleans up.
    manager = passmanager.PassManager.parse(step.pipeline, module.context)
    manager.enable_verifier(options.verify_each)
    if options.mlir_print_ir_before_all or options.mlir_print_ir_after_all:
        manager.enable_ir_printing(
            print_before_all=options.mlir_print_ir_before_all,
            print_after_all=options.mlir_print_ir_after_all,
            large_elements_limit=options.mlir_elide_elementsattrs_if_larger,
            enable_debug_info=options.mlir_print_debuginfo,
            print_generic_op_form=options.mlir_print_op_generic,
        )
    with capture(module.context, f"the pass '{step.name}' failed, and gave no reason") as found:
        manager.run(module.operation)
    return found


def _reconcile_casts(module: ir.Module) -> None:
    """Removes chains of casts that return to their first type. jaxlib lacks MLIR's pass."""
    casts = find_ops(module.operation, {name := "builtin.unrealized_conversion_cast"})
    for last in casts:
        cast: ir.Operation | None = last
        for _ in casts:  # Bounded, because casts at module level may form a cycle.
            if cast is None or cast.name != name or not len(inputs := list(cast.operands)):
                break
            if [value.type for value in inputs] == last.results.types:
                for result, value in zip(last.results, inputs, strict=True):
                    result.replace_all_uses_with(value)
                break
            cast = defining_op(inputs[0])
            cast = cast if cast is not None and list(cast.results) == inputs else None
    for cast in reversed(casts):
        if is_unused(cast):
            cast.erase()
