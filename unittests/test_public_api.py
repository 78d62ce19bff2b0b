"""Holds the public names, signatures and flags to `public_api.txt`.

After adding to them, write the list again with `python unittests/test_public_api.py`. A line
that changes or goes is a break.
"""

import ast
import dataclasses
import inspect
import re
from pathlib import Path

import stablehlo_ext as sx
from stablehlo_ext.ops.declarations import Field
from stablehlo_ext.tools import flags, jax, lit

LIST = Path(__file__).with_name("public_api.txt")
PUBLIC = {
    f"{module.__name__.removeprefix('stablehlo_ext')}.{name}".lstrip("."): getattr(module, name)
    for module in (sx, jax, lit)
    for name in sorted(module.__all__)
}


def signature(function):
    found = inspect.signature(function)
    parameters = [p.replace(annotation=p.empty) for p in found.parameters.values()]
    text = str(found.replace(parameters=parameters, return_annotation=found.empty))
    return text.replace(str(sx.DYNAMIC_OPS), "DYNAMIC_OPS").replace(
        repr(sx.TensorOf().elements), "ANY"
    )


def members(cls):
    """What a class of ours offers, with what it inherits from other classes of ours."""
    ours = [base for base in reversed(cls.__mro__) if base.__module__.startswith("stablehlo_ext")]
    names = {name for base in ours for name in vars(base) if not name.startswith("_")}
    if dataclasses.is_dataclass(cls):
        names |= {field.name for field in dataclasses.fields(cls)}
    return {name: getattr(cls, name, None) for name in sorted(names)}


def describe():
    for name, item in PUBLIC.items():
        yield name + (signature(item) if inspect.isfunction(item) else "")
        if inspect.isclass(item):
            yield f"{name}{signature(item.__init__).replace('self, ', '').replace('self', '')}"
            for key, member in members(item).items():
                yield f"{name}.{key}" + (signature(member) if callable(member) else "")
    for flag in sorted(
        set(re.findall(r"^  (?:-\w[^,]*, )?(--[\w-]+)", flags.make_parser().format_help(), re.M))
    ):
        yield f"stablehlo-ext-opt {flag}"


def test_the_api_is_the_listed_one():
    assert list(describe()) == LIST.read_text().splitlines()


def test_every_imported_name_is_exported():
    nodes = ast.walk(ast.parse(inspect.getsource(sx)))
    imported = [a.name for node in nodes if isinstance(node, ast.ImportFrom) for a in node.names]
    assert sorted(imported) == sorted(sx.__all__)


def test_each_public_name_has_a_docstring():
    for name, item in PUBLIC.items():
        if inspect.isfunction(item) or inspect.isclass(item):
            # A dataclass without one gets its signature instead.
            assert not (item.__doc__ or f"{name}(").startswith(f"{name}("), name
        for key, member in members(item).items() if inspect.isclass(item) else ():
            if inspect.isroutine(member) or isinstance(member, (property, Field)):
                assert member.__doc__, f"{name}.{key}"


def test_each_public_class_has_a_repr_of_its_own():
    for name, item in PUBLIC.items():
        assert not inspect.isclass(item) or item.__repr__ is not object.__repr__, name


if __name__ == "__main__":
    LIST.write_text("".join(f"{line}\n" for line in describe()))
