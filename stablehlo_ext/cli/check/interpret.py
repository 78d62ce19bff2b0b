"""`--interpret`: runs a module with its checks, probes and prints."""

from __future__ import annotations

import collections
import csv
import dataclasses
import io
import os
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from stablehlo_ext._bindings import ir
from stablehlo_ext.attributes.literals import dense, named_attribute, to_numpy
from stablehlo_ext.cli.check.ops import Array, Check, find_check_calls, find_checks
from stablehlo_ext.cli.check.probes import run_watched, watch
from stablehlo_ext.cli.npz import as_saved
from stablehlo_ext.core.brackets import split_types
from stablehlo_ext.core.context import entered
from stablehlo_ext.core.diagnostics import Diagnostic, as_value_error
from stablehlo_ext.core.escaping import printable
from stablehlo_ext.core.operations import copy_module, find_ops
from stablehlo_ext.declarations.registry import Kernels
from stablehlo_ext.formats.nesting import MAX_NESTING, nesting_depth
from stablehlo_ext.formats.output import write_output, writing
from stablehlo_ext.ops.shape_operands import constant
from stablehlo_ext.ops.symbols import symbol_of
from stablehlo_ext.passes.entry_function import entry_function, functions_of, make_only_public
from stablehlo_ext.passes.upstream import run_mlir_passes
from stablehlo_ext.transforms.verify import verify
from stablehlo_ext.types.avals import as_type
from stablehlo_ext.types.dtypes import dtype_to_ir_type, element_info

_ARGS_FORM = "--args takes a list such as [dense<1> : tensor<2xi32>, ...]"


class _Probe(NamedTuple):
    name: str


class _Print(NamedTuple):
    name: str


def read_arguments(text: str, context: ir.Context) -> list[Array]:
    """Parses the value of `--args`."""
    if nesting_depth(data := os.fsencode(text)) > MAX_NESTING or not data.isascii():
        raise ValueError(_ARGS_FORM)
    with as_value_error(_ARGS_FORM), entered(context):
        # Each goes in a dictionary: the bindings cannot read a complex literal from an array.
        is_list = isinstance(ir.Attribute.parse(text), ir.ArrayAttr)
        entries = split_types(text.strip()[1:-1]) if is_list else []
        holders = [ir.DictAttr(ir.Attribute.parse(f"{{x = {entry}}}")) for entry in entries]
    literals = [named_attribute(holder, "x") for holder in holders]
    if not is_list or not all(isinstance(x, ir.DenseElementsAttr) for x in literals):
        raise ValueError(f"{_ARGS_FORM}, got {text[:200]!r}")
    return list(map(to_numpy, literals))


@dataclasses.dataclass
class Interpreter:
    """Runs each chunk of one input, and collects the values that their probes record."""

    arguments: list[Array]
    kernels: Kernels
    engine: str
    entry: str | None
    platform_index: int | None
    prints_dense: bool
    # The ID, the type and the value, for each time that a probe ran.
    _probes: list[tuple[str, str, Array]] = dataclasses.field(default_factory=list)

    def run(self, module: ir.Module, found: list[Diagnostic]) -> str:
        """Runs `module`, and returns the text of its prints and its results. Modifies `module`.

        Appends an error to `found` for each check that fails.
        """
        functions = functions_of(module)
        if len(find_ops(module.operation)) == 1:
            return ""
        verify(module, kernels=self.kernels)
        entry = (
            symbol_of(functions[0]) if len(functions) == 1 and self.entry is None else self.entry
        )
        with entered(module.context):
            found += _unreachable_checks(module, entry)
            observers = _instrument(module)
            results, records = run_watched(
                module,
                self.arguments,
                engine=self.engine,
                kernels=self.kernels,
                entry=entry,
                platform_index=self.platform_index,
            )
            lines, failed = [], set()
            probed: dict[str, list[Array]] = collections.defaultdict(list)
            for index, arrays in records:
                observer = observers[index]
                if isinstance(observer, _Print):
                    lines.append(f"{observer.name} = {_as_text(arrays[0])}")
                elif isinstance(observer, _Probe):
                    probed[observer.name] += arrays
                    self._probes.append((observer.name, _type_of(arrays[0]), arrays[0]))
                elif index not in failed and (failure := _failure(observer, arrays, probed)):
                    failed.add(index)
                    found.append(Diagnostic("error", "check", failure, observer.location))
            lines += [str(dense(x)) if self.prints_dense else _as_text(x) for x in results]
        return "".join(f"{line}\n" for line in lines)

    def save_probes(self, folder: str) -> None:
        """Writes each probed value as `probeN.npy`, and `index.csv`, as StableHLO's tool does."""
        os.makedirs(folder, exist_ok=True)
        rows = csv.writer(index := io.StringIO(), lineterminator="\n")
        for number, (name, type, array) in enumerate(self._probes, 1):
            path = os.path.join(folder, f"probe{number}.npy")
            np.save(path, as_saved(array))
            rows.writerow([name, type, path])
        write_output(os.path.join(folder, "index.csv"), writing(os.fsencode(index.getvalue())))


def _unreachable_checks(module: ir.Module, entry: str | None) -> list[Diagnostic]:
    """Returns a warning for each top-level op that holds checks which `entry` never reaches."""
    make_only_public(copy := copy_module(module), entry_function(copy, entry))
    run_mlir_passes(copy, "symbol-dce")
    used, found = set(map(symbol_of, functions_of(copy))), []
    for top in (op.operation for op in module.body.operations):
        name = symbol_of(top) if top.name == "func.func" else None
        if name not in used:
            cause = "it is in none of the outermost module's functions"
            cause = cause if name is None else f"the entry does not call @{printable(name)}"
            for op, _ in (find_checks(top) + find_check_calls(top))[:1]:
                found.append(
                    Diagnostic(
                        "warning", "check", f"this check never runs, because {cause}", op.location
                    )
                )
    return found


def _instrument(module: ir.Module) -> list[Check | _Probe | _Print]:
    """Replaces each check, probe and print with an op that records its operands.

    Returns what each op stood for, at the index that its records carry.
    """
    pairs: list[tuple[ir.Operation, Any]] = find_checks(module) + find_check_calls(module)
    for op in find_ops(module.operation, {"interpreter.probe"}):
        name = ir.StringAttr(op.attributes["probe_id"]).value_bytes
        pairs.append((op, _Probe(name.decode(errors="surrogateescape"))))
    for op in find_ops(module.operation, {"interpreter.print"}):
        pairs.append((op, _Print(op.operands[0].get_name())))
    for index, (op, observer) in enumerate(pairs):
        with op.location, ir.InsertionPoint(op):
            watch(list(op.operands), index)
            for result in op.results:  # `@check.eq` returns true: a mismatch fails the whole run.
                is_probe = isinstance(observer, _Probe)
                result.replace_all_uses_with(op.operands[0] if is_probe else constant(True, None))
        op.erase()
    return [observer for _, observer in pairs]


def _failure(check: Check, arrays: Sequence[Array], probed: dict[str, list[Array]]) -> str | None:
    """Returns the message if `check` fails on `arrays`, which are its operands."""
    if check.probe_id is None:
        return check.failure(
            arrays[0], arrays[-1] if check.value is None else to_numpy(check.value)
        )
    if not 0 <= check.iteration < len(earlier := probed[check.probe_id]):
        return (
            f'{check.name} failed: the probe "{printable(check.probe_id)}" has run '
            f"{len(earlier)} times, and so has no iteration {check.iteration}"
        )
    return check.failure(earlier[check.iteration], arrays[0])


def _type_of(array: Array) -> str:
    return str(as_type(array, ir.Context.current, "array"))


def _as_text(array: Array) -> str:
    """Formats `array` as `stablehlo-translate --interpret` does."""
    kind, element = element_info(array.dtype).kind, dtype_to_ir_type(array.real.dtype)

    def number(x: Any) -> str:
        if kind not in "fc":
            return str(x).lower()
        parts = [x.real, x.imag] if kind == "c" else [x]
        text = ", ".join(str(ir.FloatAttr.get(element, float(p))).split()[0] for p in parts)
        return f"[{text}]" if kind == "c" else text

    def rows(x: Array, indent: str) -> str:
        if x.ndim == 1 or not len(x):
            return f"{indent}[{', '.join(map(number, x))}]"
        return f"{indent}[\n" + ",\n".join(rows(row, indent + "  ") for row in x) + f"\n{indent}]"

    body = f"\n{rows(array, '  ')}\n" if array.ndim else number(array[()])
    return f"{_type_of(array)} {{{body}}}"
