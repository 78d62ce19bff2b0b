"""Declarations, and adaptors on calls."""

from __future__ import annotations

import inspect
from typing import Any

from stablehlo_ext.core.text import printable
from stablehlo_ext.ops.adaptor import CustomCallAdaptor
from stablehlo_ext.ops.declarations import Attr, ValueField
from stablehlo_ext.ops.declared import DeclaredCall, describe, has_decomposition
from stablehlo_ext.ops.schema import targets_of
from stablehlo_ext.ops.verdicts import verdicts
from stablehlo_ext.tools.display import markup
from stablehlo_ext.tools.display.markup import code, coloured, escape, table

_MARKS = {
    "held": ("✓", markup.GREEN),
    "undecided": ("?", markup.GREY),
    "warning": ("!", markup.AMBER),
    "broken": ("✗", markup.RED),
}


def declaration_html(cls: type[DeclaredCall]) -> str | None:
    if not hasattr(cls, "target"):
        return None
    schema = cls._schema
    operands, results = (
        ", ".join(map(_parameter, side)) for side in (schema.operands, schema.results)
    )
    fields = [
        (kind, code(field.name), code(field.type or "any"), escape(_notes(field)))
        for kind, side in (("operand", schema.operands), ("result", schema.results))
        for field in side
    ]
    fields += [("element", code(name), escape(str(e)), "") for name, e in schema.elements.items()]
    fields += [
        ("attribute", code(a.name), code(_kind(a)), escape(_default(a))) for a in schema.attrs
    ]
    fields += [("callee", code(callee.name), "function", "") for callee in schema.callees]
    rules = [
        (
            escape(c.rule.label),
            escape(c.rule.text + " (a warning)" * (c.rule.severity == "warning")),
        )
        for c in schema.constraints
    ]
    facts = [
        "Calls " + ", ".join(f"@{printable(target)}" for target in targets_of(cls)),
        *["has a side effect"] * getattr(cls, "effectful", False),
        "has a decomposition" if has_decomposition(cls) else "has no decomposition",
    ]
    purpose = inspect.cleandoc(cls.__doc__ or "").partition("\n\n")[0]
    return markup.page(
        f"<div><b>{code(cls.__name__)}</b>{code(f'({operands}) -> ({results})')}</div>",
        f"<div>{escape(purpose)}</div><div>{coloured('; '.join(facts) + '.', markup.GREY)}</div>",
        table(["", "name", "type", ""], fields),
        table(["label", "expects"], rules) if rules else "",
    )


def _parameter(field: ValueField[Any]) -> str:
    name = field.name + "..." * field.is_variadic + "?" * field.optional
    return f"{name}: {field.pattern}" if field.pattern else name


def _notes(field: ValueField[Any]) -> str:
    notes = {
        "a group": field.is_variadic,
        "optional": field.optional,
        f"aliases {field.aliases}": field.aliases,
        f"layout {getattr(field.layout, '__name__', field.layout)}": field.layout is not None,
    }
    return ", ".join(note for note, applies in notes.items() if applies)


def _kind(attr: Attr) -> str:
    return ("str" if attr.dtype is None else str(attr.dtype)) + "[]" * attr.is_array


def _default(attr: Attr) -> str:
    return "required" if attr.default is None else f"default {attr.default!s}"


def adaptor_html(adaptor: CustomCallAdaptor) -> str:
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
    for rule, status, found in verdicts(adaptor):
        mark, colour = _MARKS[status]
        causes = [
            d.message.partition("): ")[2].removeprefix(f"expects {rule.text}, ") for d in found
        ]
        text = "<br>".join([escape(rule.text), *[coloured(cause, colour) for cause in causes]])
        rows.append((escape(rule.label), coloured(f"{mark}\xa0{status}", colour), text))
    return table(["label", "status", "expects"], rows)
