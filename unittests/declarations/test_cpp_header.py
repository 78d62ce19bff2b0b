"""The header's text. The tests in unittests/jax compile one, and call its handlers."""

import enum

import numpy as np
import pytest

import stablehlo_ext as sx
from stablehlo_ext.cli import gen


def declare(name="Mine", **members):
    return type(name, (sx.Kernel,), {"target": "mine", "x": sx.Operand(type="f32[n]"), **members})


def test_each_size_is_read_from_a_buffer_that_is_always_there():
    kernel = declare(
        x=sx.Operand(type="f32[h, *batch, d]"),
        w=sx.Operand(type="f32[k]", optional=True),
        y=sx.Result(type="f32[2, k]"),
    )
    assert (
        sx.cpp_header(kernel, kernel)
        .replace("stablehlo_ext::", "")
        .count("""
  int64_t h() const { return Dimension(ShapeOf(x), 0); }
  int64_t batch() const { return Product(ShapeOf(x), 1, 1); }
  int64_t d() const { return Dimension(ShapeOf(x), -1); }
  int64_t k() const { return Dimension(ShapeOf(y), 1); }
""")
        == 1
    )


@pytest.mark.parametrize("text", ["a\rint b;", "a \\", "a ??/", "a\n#error b", "a\\\u2028b\\ \\"])
def test_a_docstring_stays_a_comment(text):
    plain, documented = (sx.cpp_header(declare(__doc__=doc)).splitlines() for doc in (None, text))
    [added] = [line for line in documented if line not in plain]
    assert added.startswith("// a")
    assert not added.endswith(("\\", "??/"))


def with_element_attr(*dtypes, **options):
    element = sx.Element(*dtypes)
    return declare(T=element, x=sx.Operand(type="T[n]"), a=sx.Attr(element, **options))


def with_enum(name, **values):
    return declare(name, a=sx.Attr(enum.IntEnum("Kind", values)))


@pytest.mark.parametrize(
    ("kernels", "cause"),
    [
        (lambda: [declare("A {}; struct B")], "not an ASCII identifier"),
        (lambda: [declare(**{'a")': sx.Attr(bool)})], "not an ASCII identifier"),
        (lambda: [declare(x=sx.Operand(type="f32[new]"))], "Mine.new: new is a C\\+\\+ keyword"),
        (lambda: [declare(errno=sx.Attr(bool))], "errno is a macro"),
        (lambda: [with_enum("A", **{"X = 1, Y": 2})], "not an ASCII identifier"),
        (lambda: [with_enum("A", X=1), with_enum("B", X=2)], "two different attribute types"),
        (lambda: [with_enum("Kind", X=1)], "names both a kernel and the type"),
        (lambda: [declare(), declare()], "two kernels are named Mine"),
        (lambda: [declare(x=sx.Operands(), effectful="ordered")], "the token comes after it"),
        (lambda: [declare(y=sx.Results(), w=sx.Scratch(type="u8[n]"))], "Mine.y: .* w comes after"),
        (lambda: [declare(f=sx.Callee())], "cannot pass a function"),
        (lambda: [with_element_attr(np.float32, np.float16)], "Mine.a: .* of type float16"),
        (lambda: [with_element_attr(np.float32, np.int32, array=True)], "needs one dtype"),
    ],
)
def test_what_cpp_cannot_take_is_refused(kernels, cause):
    with pytest.raises(ValueError, match=cause):
        sx.cpp_header(*kernels())


def test_the_command_keeps_its_files_after_an_error(tmp_path, capfd):
    source, header = tmp_path / "kernels.py", tmp_path / "kernels.h"
    source.write_text("import stablehlo_ext as sx\nclass A(sx.Kernel):\n  target = 'a'\n")
    assert gen.main([str(source), "-o", str(header)]) == 0
    assert gen.main([str(source), "-o", str(source)]) == 1
    source.write_text(source.read_text() + "  int = sx.Attr(bool)\n")
    assert gen.main([str(source), "-o", str(header)]) == 1
    assert "SX_DEFINE_A" in header.read_text()
    assert "error: A.int: int is a C++ keyword" in capfd.readouterr().err


def test_the_command_follows_relative_imports_without_running_the_package(tmp_path, capfd):
    (tmp_path / "__init__.py").write_text("raise ImportError('the handlers are not built yet')")
    (tmp_path / "names.py").write_text("TARGET = 'a'")
    (tmp_path / "kernels.py").write_text(
        "import stablehlo_ext as sx\nfrom .names import TARGET\n"
        "class A(sx.Kernel):\n  target = TARGET\n"
    )
    assert gen.main([str(tmp_path / "kernels.py")]) == 0
    assert "SX_DEFINE_A" in capfd.readouterr().out
