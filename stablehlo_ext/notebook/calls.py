"""The HTML that a notebook shows for a declaration, and for the adaptor of a call."""

from __future__ import annotations

import inspect
from typing import Any

from stablehlo_ext.core.escaping import printable
from stablehlo_ext.declarations.call import DeclaredCall, has_decomposition
from stablehlo_ext.declarations.fields import Attr, Size, ValueField
from stablehlo_ext.declarations.schema import Schema
from stablehlo_ext.declarations.targets import platforms_of, targets_of
from stablehlo_ext.declarations.verifier import describe
from stablehlo_ext.notebook.rule_status import rule_statuses
from stablehlo_ext.ops.adaptor import CustomCallAdaptor
from stablehlo_ext.reports import markup
from stablehlo_ext.reports.markup import code, coloured, escape, table

_MARKS = {
    "held": ("✓", markup.GREEN),
    "undecided": ("?", markup.GREY),
    "warning": ("!", markup.AMBER),
    "broken": ("✗", markup.RED),
}


def declaration_html(cls: type[DeclaredCall]) -> str | None:
    """Returns a declaration's signature, fields and constraints, or None if it has no target."""
    if not hasattr(cls, "target"):
        return None
    schema = cls._schema
    operands, results = (
        ", ".join(map(_parameter, side)) for side in (schema.operands, schema.outputs)
    )
    fields = [
        (kind, code(field.name), code(field.type or "any"), escape(_options(field)))
        for kind, side in (
            ("operand", schema.operands),
            ("result", schema.outputs),
            ("scratch", schema.scratch),
        )
        for field in side
    ]
    fields += [("element", code(name), escape(str(e)), "") for name, e in schema.elements.items()]
    fields += [
        ("attribute", code(a.name), code(a.kind.name), escape(_default(a))) for a in schema.attrs
    ]
    fields += [("size", code(s.name), "", escape(_size_source(schema, s))) for s in schema.sizes]
    fields += [("callee", code(callee.name), "function", "") for callee in schema.callees]
    rules = [
        (
            escape(c.rule.label),
            escape(c.rule.text + " (a warning)" * (c.rule.severity == "warning")),
        )
        for c in schema.constraints
    ]
    traits = [
        "Calls " + _targets(cls),
        *["has a side effect"] * bool(getattr(cls, "effectful", False)),
        *["runs in program order"] * schema.is_ordered,
        *[
            f"has a {kind} rule" + (f" in {operand}" if operand else "")
            for kind, operand in schema.derivative_rules
        ],
        "has a decomposition" if has_decomposition(cls) else "has no decomposition",
    ]
    purpose = inspect.cleandoc(cls.__doc__ or "").partition("\n\n")[0]
    return markup.page(
        f"<div><b>{code(cls.__name__)}</b>{code(f'({operands}) -> ({results})')}</div>",
        f"<div>{escape(purpose)}</div><div>{coloured('; '.join(traits) + '.', markup.GREY)}</div>",
        table(["", "name", "type", ""], fields),
        table(["label", "expects"], rules) if rules else "",
    )


def _targets(cls: type[DeclaredCall]) -> str:
    def names(platform: str | None) -> str:
        return ", ".join(f"@{printable(target)}" for target in targets_of(cls, platform))

    platforms = platforms_of(cls)
    return ", ".join(f"{names(p)} on {p}" for p in platforms) if platforms else names(None)


def _parameter(field: ValueField[Any]) -> str:
    name = field.name + "..." * field.is_variadic + "?" * field.optional
    return f"{name}: {field.pattern}" if field.pattern else name


def _options(field: ValueField[Any]) -> str:
    options = {
        "a group": field.is_variadic,
        "optional": field.optional,
        "a residual": field.residual,
        f"combined by {field.combine}": field.combine,
        f"aliases {field.aliases}": field.aliases,
        f"layout {getattr(field.layout, '__name__', field.layout)}": field.layout is not None,
    }
    return ", ".join(text for text, applies in options.items() if applies)


def _size_source(schema: Schema, size: Size) -> str:
    if size.value:
        return "computed"
    source = "passed by the caller" if size in schema.caller_sizes else "bound by an operand"
    return source + ", independent" * (size.name in schema.independent)


def _default(attr: Attr) -> str:
    if attr.value:
        return "computed"
    return "required" if attr.default is None else f"default {attr.default!s}"


def adaptor_html(adaptor: CustomCallAdaptor) -> str:
    """Returns a call's fields and the status of its rules, or its arguments if it is undeclared."""
    title = f"<div><b>{code(f'@{printable(adaptor.call_target_name)}')}</b></div>"
    if isinstance(adaptor, DeclaredCall):
        return markup.page(title, _fields_table(adaptor), _rules_table(adaptor))
    found = "\n".join(diagnostic.render() for diagnostic in adaptor.diagnose())
    return markup.page(title, _arguments_table(adaptor), markup.lines_of_code(escape(found)))


def _read(adaptor: CustomCallAdaptor, name: str) -> Any:
    try:
        return getattr(adaptor, name)
    except ValueError:
        return "(unreadable)"


def _arguments_table(call: CustomCallAdaptor) -> str:
    names = (
        "operands results result_shapes backend_config api_version has_side_effect "
        "called_computations operand_output_aliases operand_layouts result_layouts "
        "result_tilings extra_attributes"
    )
    found = {name: _read(call, name) for name in names.split()}
    rows = [(name, code(describe(value))) for name, value in found.items() if value]
    return table(["argument", "value"], rows)


def _fields_table(adaptor: DeclaredCall) -> str:
    rows = [
        (escape(field.label), escape(name), code(describe(_read(adaptor, name))))
        for name, field in type(adaptor).fields.items()
    ]
    return table(["label", "name", "found"], rows)


def _rules_table(adaptor: DeclaredCall) -> str:
    rows = []
    for rule, status, found in rule_statuses(adaptor):
        mark, colour = _MARKS[status]
        causes = [
            d.message.partition("): ")[2].removeprefix(f"expects {rule.text}, ") for d in found
        ]
        text = "<br>".join([escape(rule.text), *[coloured(cause, colour) for cause in causes]])
        rows.append((escape(rule.label), coloured(f"{mark}\xa0{status}", colour), text))
    return table(["label", "status", "expects"], rows)
