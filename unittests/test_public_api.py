"""Holds the public names, signatures and flags to `public_api.txt`.

The list only grows: `python unittests/test_public_api.py` adds what is new. An older signature
stays in it, and every call that it allowed must still be allowed.
"""

import ast
import dataclasses
import importlib.util
import inspect
import re
from pathlib import Path

import pytest
from support import run_python, signature

import stablehlo_ext as sx
from stablehlo_ext import jax, lit
from stablehlo_ext.cli import opt_flags, translate
from stablehlo_ext.declarations.fields import Field
from stablehlo_ext.tools import jax as tools_jax, lit as tools_lit

LIST = Path(__file__).with_name("public_api.txt")
PUBLIC = {
    f"{module.__name__.removeprefix('stablehlo_ext')}.{name}".lstrip("."): getattr(module, name)
    for module in (sx, jax, lit, tools_jax, tools_lit)
    for name in sorted(module.__all__)
}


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
    yield from (
        f"pytest -p stablehlo_ext.{name}.pytest_plugin"
        for name in ("lit", "tools")
        if importlib.util.find_spec(f"stablehlo_ext.{name}.pytest_plugin")
    )
    for line in (opt_flags.COMMAND_LINE, translate.COMMAND_LINE):
        text = line.help().format_help()
        for flag in sorted(set(re.findall(r"^  (?:-\w[^,]*, )?(--[\w-]+)", text, re.M))):
            yield f"{line.program} {flag}"


def parameters(line):
    text = line[line.index("(") + 1 : -1].removeprefix("/, ")
    found = ast.parse(f"def f({text}): pass").body[0].args
    positional = found.posonlyargs + found.args
    defaults = [None] * (len(positional) - len(found.defaults)) + found.defaults + found.kw_defaults
    named = zip(positional + found.kwonlyargs, defaults, strict=True)
    stars = {star.arg: "*" for star in (found.vararg, found.kwarg) if star}
    return [p.arg for p in positional], {p.arg: d and ast.unparse(d) for p, d in named} | stars


def allows_the_same_calls(new, old):
    (new_order, new_defaults), (old_order, old_defaults) = parameters(new), parameters(old)
    return (
        new_order[: len(old_order)] == old_order
        and all(n in new_defaults and d in (None, new_defaults[n]) for n, d in old_defaults.items())
        and all(new_defaults[name] for name in new_defaults.keys() - old_defaults.keys())
    )


@pytest.mark.parametrize(
    "new", ["f(a)", "f(b, a=1)", "f(a, b=2)", "f(a, b)", "f(a, *, b=1)", "f(a, b=1, *, c)"]
)
def test_a_break_would_be_seen(new):
    assert allows_the_same_calls("f(a=0, b=1, *, c=2)", "f(a, b=1)")
    assert not allows_the_same_calls(new, "f(a, b=1)")


def test_the_api_is_the_listed_one():
    current, listed = list(describe()), LIST.read_text().splitlines()
    assert [line for line in current if line not in listed] == []
    signatures = {line.partition("(")[0]: line for line in current if "(" in line}
    for old in set(listed) - set(current):
        assert allows_the_same_calls(signatures[old.partition("(")[0]], old), old


def test_type_checkers_see_the_same_names_as_a_program():
    imported = {
        alias.asname: getattr(importlib.import_module(node.module), alias.name)
        for node in ast.walk(ast.parse(inspect.getsource(sx)))
        if isinstance(node, ast.ImportFrom) and node.module.startswith("stablehlo_ext")
        for alias in node.names
    }
    assert sorted(imported) == sx.__all__
    assert all(getattr(sx, name) is item for name, item in imported.items())
    assert set(sx.__all__) <= set(dir(sx))
    with pytest.raises(AttributeError, match="no attribute 'custom_cal'"):
        sx.custom_cal  # noqa: B018


def test_the_thin_layer_loads_alone():
    loaded = run_python("""
        import sys
        with sx.module() as module:
            sx.function("main", [sx.ShapedArray((2,), np.float32)])(
                lambda x: sx.custom_call("f", result_types=[x.type], operands=[x]))
        again = sx.parse(str(module))
        call = again.body.operations[0].body.blocks[0].operations[0]
        assert sx.CustomCallAdaptor(call).call_target_name == "f"
        sx.dense, sx.parse_shape("f32[2]"), sx.Window, sx.pack_tuple, sx.TypeBuilder, sx.load
        print(*{name.split(".")[1] for name in sys.modules if name.startswith("stablehlo_ext.")})
    """)
    assert set(loaded.split()) == {"_bindings", "core", "types", "attributes", "ops", "formats"}


@pytest.mark.parametrize(
    ("old", "new", "name"),
    [
        ("tools.jax", "jax", "primitive"),
        ("tools.lit", "lit", "configure"),
        ("tools.opt", "cli.opt", "main"),
        ("tools.opt", "cli.opt", "console_main"),
        ("tools.translate", "cli.translate", "main"),
        ("tools.translate", "cli.translate", "console_main"),
        ("tools.pytest_plugin", "lit.pytest_plugin", "pytest_collect_file"),
    ],
)
def test_the_paths_under_tools_are_re_exports(old, new, name):
    old, new = (importlib.import_module(f"stablehlo_ext.{path}") for path in (old, new))
    assert getattr(old, name) is getattr(new, name)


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
    listed = LIST.read_text().splitlines()
    with LIST.open("a") as file:
        file.writelines(f"{line}\n" for line in describe() if line not in listed)
