"""Looking up the functions that ops call."""

from __future__ import annotations

from stablehlo_ext._bindings import ir
from stablehlo_ext.attributes.literals import named_attribute
from stablehlo_ext.core import arguments
from stablehlo_ext.core.operations import CUSTOM_CALL, find_ops, nearest_module

# The ops that refer to functions, each with the attribute that does.
CALLERS = {
    CUSTOM_CALL: "called_computations",
    "func.call": "callee",
    "stablehlo.composite": "decomposition",
}


def callee_names(op: ir.Operation) -> list[str]:
    """Returns the names of the functions that `op`, one of `CALLERS`, refers to."""
    found = named_attribute(op, CALLERS[op.name])
    references = list(found) if isinstance(found, ir.ArrayAttr) else [found]
    return [item.value for item in references if isinstance(item, ir.FlatSymbolRefAttr)]


class Symbols:
    """A cache of symbol tables, which is valid until a function is added or erased."""

    def __init__(self) -> None:
        self._tables: dict[ir.Operation, ir.SymbolTable] = {}
        self._recursive: dict[ir.Operation, bool] = {}

    def lookup(self, user: ir.Operation, name: str) -> ir.Operation | None:
        """The symbol `name` in the module nearest to `user`."""
        module = nearest_module(user)
        if module is None:
            return None
        if module not in self._tables:
            self._tables[module] = ir.SymbolTable(module)
        table = self._tables[module]
        return table[name].operation if name in table else None

    def callee_error(self, user: ir.Operation, name: str) -> str | None:
        """Returns why `user` cannot call `name`, or None. XLA crashes in each of these cases."""
        function = self.lookup(user, name)
        if function is None:
            return f"@{name} is not defined in the nearest module"
        if function.name != "func.func" or "function_type" not in function.attributes:
            return f"@{name} is a {function.name}, not a function"
        if not len(function.regions[0].blocks):
            return f"@{name} is only declared, and has no body"
        return f"@{name} is recursive" if self.is_recursive(function) else None

    def is_recursive(self, function: ir.Operation) -> bool:
        """Whether a cycle of calls can be reached from `function`."""
        known = self._recursive
        if function not in known:
            # A function counts as recursive while it is on the stack. The stack is explicit
            # because a chain of calls can be longer than Python's recursion limit.
            known[function] = True
            stack = [(function, self._callees(function))]
            while stack:
                current, pending = stack[-1]
                if not pending:
                    known[current] = False
                    stack.pop()
                elif (callee := pending.pop()) not in known:
                    known[callee] = True
                    stack.append((callee, self._callees(callee)))
                elif known[callee]:
                    break
        return known[function]

    def _callees(self, function: ir.Operation) -> list[ir.Operation]:
        calls = find_ops(function, CALLERS)
        found = (self.lookup(call, name) for call in calls for name in callee_names(call))
        return [callee for callee in found if callee is not None]


def symbol_of(op: ir.Operation) -> str:
    """Returns the symbol name of a function or a module."""
    return ir.StringAttr(op.attributes["sym_name"]).value_bytes.decode(errors="surrogateescape")


def is_public(function: ir.Operation) -> bool:
    attributes = function.attributes
    return "sym_visibility" not in attributes or str(attributes["sym_visibility"]) == '"public"'


def set_symbol(op: ir.Operation, name: str) -> None:
    """Sets the symbol name of `op`, without updating its uses."""
    op.attributes["sym_name"] = ir.StringAttr.get(arguments.text_bytes(name, "name"), op.context)


def signature_of(function: ir.Operation) -> ir.FunctionType:
    """Returns the type of a `func.func`."""
    return ir.FunctionType(ir.TypeAttr(function.attributes["function_type"]).value)


def set_signature(function: ir.Operation, inputs: list[ir.Type], results: list[ir.Type]) -> None:
    """Sets the type of a `func.func`, without changing its body."""
    signature = ir.FunctionType.get(inputs, results, function.context)
    function.attributes["function_type"] = ir.TypeAttr.get(signature, function.context)
