import gc
import html
import re
import sys
import weakref

import jax
import nbclient
import nbformat
import numpy as np
import pytest
from IPython.core.interactiveshell import InteractiveShell
from support import EXPORT, ROOT, T, build, constant, run_python

import stablehlo_ext as sx
from stablehlo_ext import ir
from stablehlo_ext.notebook.modules import MAX_SIZE

BROKEN = (ROOT / "examples" / "broken.mlir").read_text()
MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture
def shell(tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])  # IPython replaces it.
    shell = InteractiveShell.instance()
    shell.run_line_magic("load_ext", "stablehlo_ext")
    yield shell
    shell.run_line_magic("unload_ext", "stablehlo_ext")


def shown(shell, item):
    """The HTML for `item`, and the text that a reader sees in it."""
    markup = shell.display_formatter.format(item)[0]["text/html"]
    text = re.sub("</t[dh]>", "|", re.sub("(?s)<style>.*</style>", "", markup))
    text = re.sub(r"<[^>]*>", "", re.sub("</(div|summary)>", "\n", text))
    return markup, html.unescape(text).rstrip("\n")


def test_one_context_from_load_to_unload(shell):
    context = ir.Context.current
    shell.run_line_magic("load_ext", "stablehlo_ext")
    assert sx.dtype_to_ir_type(bool).context is context
    shell.run_line_magic("unload_ext", "stablehlo_ext")
    assert ir.Context.current is None
    assert shell.find_cell_magic("stablehlo") is None
    assert "text/html" not in shell.display_formatter.format(sx.parse(""))[0]
    shell.run_line_magic("load_ext", "stablehlo_ext")
    assert ir.Context.current is context
    with sx.make_ir_context(), pytest.raises(ValueError, match="first leave"):
        shell.run_line_magic("unload_ext", "stablehlo_ext")


def test_ops_outlive_a_rerun_of_the_cell_that_made_their_module(shell):
    shell.run_cell("%%stablehlo m\nfunc.func @first() { return }")
    first = weakref.ref(shell.user_ns["m"])
    shell.run_cell("%%stablehlo m\nfunc.func @second() { return }")
    gc.collect()
    assert "@first" in str(first())


def test_python_exits_cleanly_with_the_extension_loaded(tmp_path):
    assert (
        run_python(f"""
        import IPython
        shell = IPython.InteractiveShell.instance(ipython_dir={str(tmp_path)!r})
        shell.run_line_magic("load_ext", "stablehlo_ext")
        print(sx.dtype_to_ir_type(bool))
    """)
        == "i1"
    )


def test_a_cell_can_be_run_again_and_a_bad_one_shows_its_line(shell, capsys):
    for _ in range(2):
        assert shell.run_cell("%%stablehlo good\nfunc.func @f() { return }").success
    assert not shell.run_cell("%%stablehlo good\n" + BROKEN).success
    assert "@f()" in str(shell.user_ns["good"])
    printed = capsys.readouterr().out
    assert "<good>:4:12" in printed
    assert BROKEN.splitlines()[2] in printed


def test_ir_is_highlighted_or_else_plain(shell, monkeypatch):
    module = sx.parse(BROKEN)
    markup, text = shown(shell, module)
    assert ("<span" in markup, text) == (True, str(module).rstrip())
    assert shell.display_formatter.format(module)[0]["text/plain"] == text
    monkeypatch.setitem(sys.modules, "mlir_pygments", None)
    markup, text = shown(shell, module)
    assert ("<span" in markup, text) == (False, str(module).rstrip())


def test_constants_and_other_functions_are_folded(shell):
    with sx.module() as module:
        sx.function("helper", [], public=False)(lambda: constant(1))
        sx.function("main", [])(lambda: [constant(np.arange(99) + i) for i in range(999)][:1])
    markup, text = shown(shell, module)
    titles = re.findall(r"<details( open)?><summary>.*?(@\w+|\d+ constants)", markup)
    assert titles == [("", "@helper"), (" open", "@main"), ("", "999 constants")]
    assert ("__elided__" in text, "959 lines elided" in text) == (True, True)


@pytest.mark.slow
@pytest.mark.parametrize(("functions", "ops"), [(1, 30_000), (3000, 10)])
def test_the_size_is_bounded_and_every_function_is_named(shell, functions, ops):
    body = "".join(f"%v{i} = stablehlo.add %x, %x : tensor<9xf32>\n" for i in range(ops))
    names = [f"f{i}_" for i in range(functions)]
    text = "".join(f"func.func @{n}(%x: tensor<9xf32>) {{\n{body}return }}\n" for n in names)
    formats = shell.display_formatter.format(sx.parse(text, filename="model.mlir"))[0]
    assert len(formats["text/html"]) < MAX_SIZE * 1.01
    for form in formats.values():
        assert set(re.findall(r"@(f\d+_)", form)) == set(names)
        assert "stablehlo.add" in form


def test_a_resources_bytes_are_not_shown(shell):
    blob = '{-# dialect_resources: {builtin: {w: "0x04000000' + "AB" * 400 + '"}} #-}'
    module = sx.parse("%c = stablehlo.constant dense_resource<w> : tensor<100xf32>" + blob)
    assert "ABAB" not in shown(shell, module)[0]


def test_hovering_shows_the_python_line(shell):
    def model(x):
        y = jax.numpy.tanh(x)
        return jax.numpy.linalg.cholesky(y)

    markup = shown(shell, sx.parse(jax.jit(model).lower(np.eye(2, dtype=np.float32))))[0]
    hints = re.findall(r'<div title="test_notebook.py:\d+\n(.*?)">((?s:.*?))</div>', markup)
    assert {hint for hint, ops in hints if ">tanh<" in ops} == {"y = jax.numpy.tanh(x)"}
    assert {hint[:16] for hint, ops in hints if "potrf" in ops} == {"return jax.numpy"}


def test_an_adaptor_marks_each_rule(shell):
    _, text = shown(shell, sx.DynamicTopKOpAdaptor.find(sx.parse(BROKEN))[0])
    assert "I1|operand|tensor<2x4xf32>|" in text
    assert re.findall(r"(\w+)\|✗\sbroken", text) == ["C2", "C3"]
    assert re.findall(r"(\w+)\|\?\sundecided", text) == ["I2", "C3", "C3"]
    assert "C1|✓\xa0held" in text
    text = shown(shell, sx.DynamicTopKOpAdaptor.find(sx.load(EXPORT))[0])[1]
    assert re.findall(r"(C\d)\|✓", text) == ["C2"]


class Pairs(sx.Kernel):
    """Adds <neighbours>."""

    target = "pairs"
    x = sx.Operand(type="f32[n, d]")
    weight = sx.Operand(type="f32[d]", layout=[0])
    steps = sx.Attr(np.int32, default=3)

    @sx.constraint("even", "n to be even")
    def _even(self):
        return (n := sx.shape(self.x)[0]) is None or n % 2 == 0

    @sx.constraint("few", "n < 2**31")
    def _few(self):
        return (n := sx.shape(self.x)[0]) is None or n < 2**31

    @sx.constraint("wide", "d > 1")
    def _wide(self):
        return sx.shape(self.x)[1] > 1


@pytest.mark.parametrize(
    ("shape", "undecided"),
    [
        ((4, 8), []),
        ((None, 8), ["even", "few"]),
        ((4, None), ["weight", "wide"]),
    ],
)
def test_only_a_rule_that_turns_on_a_dynamic_size_is_undecided(shell, shape, undecided):
    types = [sx.ShapedArray(shape, np.float32), T("tensor<8xf32>")]
    before = str(module := build(types, Pairs.build))
    assert re.findall(r"(\w+)\|\?\sundecided", shown(shell, Pairs.find(module)[0])[1]) == undecided
    assert str(module) == before


def test_a_declaration_shows_its_signature_attributes_and_rules(shell):
    text = shown(shell, Pairs)[1]
    assert "Pairs(x: f32[n, d], weight: f32[d]) -> ()\nAdds <neighbours>." in text
    assert "attribute|steps|int32|default 3|" in text
    assert "wide|d > 1|" in text
    for cls in (*sx.KERNELS, *sx.DYNAMIC_OPS):
        assert cls.__name__ in shown(shell, cls)[1]
    assert "text/html" not in shell.display_formatter.format(sx.Kernel)[0]


def test_unloading_puts_back_what_was_there(shell):
    shell.run_line_magic("unload_ext", "stablehlo_ext")
    formatters = shell.display_formatter.formatters["text/html"]
    formatters.for_type(ir.Module, lambda _: "mine")
    shell.run_line_magic("load_ext", "stablehlo_ext")
    assert shown(shell, sx.parse(""))[0] != "mine"
    shell.run_line_magic("unload_ext", "stablehlo_ext")
    assert shown(shell, sx.parse(""))[0] == "mine"
    assert "text/html" not in shell.display_formatter.format(Pairs)[0]
    formatters.pop(ir.Module)


def test_text_from_the_ir_stays_text(shell):
    with sx.module(MARKUP) as module:
        options = {"called_computations": [MARKUP], "extra_attributes": {MARKUP: MARKUP}}
        options |= {"result_types": [T(f'tensor<2xf32, "{MARKUP}">')], "operands": []}
        plain = sx.custom_call(MARKUP, **options)
        pseudo = sx.custom_call("stablehlo.dynamic_top_k", **options)
        place = ir.Location.file(MARKUP + '">', 1, 1)
        sx.function(MARKUP + "f", [], loc=place)(lambda: sx.custom_call(MARKUP, **options))
    adaptors = sx.CustomCallAdaptor(plain), sx.DynamicTopKOpAdaptor(pseudo)
    for item in (module, plain, *adaptors, sx.summary(module), sx.diff(module, sx.parse(""))):
        markup, text = shown(shell, item)
        assert "<img" not in markup
        assert MARKUP in text


def test_the_tour_runs():
    notebook = nbformat.read(ROOT / "examples" / "tour.ipynb", 4)
    nbclient.NotebookClient(notebook, resources={"metadata": {"path": ROOT / "examples"}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    shown = [output.get("data", {}) for output in outputs]
    assert sum("text/html" in data for data in shown) == 8
    assert any("[array([1., 2.]" in data.get("text/plain", "") for data in shown)
    assert any('title="Cell In[3]:6\nreturn RmsNorm' in data.get("text/html", "") for data in shown)
