import gc
import html
import re
import sys
import weakref

import nbclient
import nbformat
import numpy as np
import pytest
from IPython.core.interactiveshell import InteractiveShell
from support import ROOT, T, build, constant, run_python

import stablehlo_ext as sx
from stablehlo_ext import ir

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
    return markup, html.unescape(re.sub(r"<[^>]*>", "", re.sub("</t[dh]>", "|", markup)))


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
    monkeypatch.setitem(sys.modules, "mlir_pygments", None)
    markup, text = shown(shell, module)
    assert ("<span" in markup, text) == (False, str(module).rstrip())


def test_big_constants_and_long_modules_are_elided(shell):
    module = build([], lambda: [constant(np.arange(99) + i) for i in range(999)][:1])
    _, text = shown(shell, module)
    assert ("__elided__" in text, "lines elided" in text, text.count("\n")) == (True, True, 200)


def test_an_adaptor_marks_each_rule(shell):
    _, text = shown(shell, sx.DynamicTopKOpAdaptor.find(sx.parse(BROKEN))[0])
    assert "I1|operand|tensor<2x4xf32>|" in text
    assert re.findall(r"(\w+)\|✗\sbroken", text) == ["C2", "C3"]
    assert "C1|✓\xa0held" in text


def test_text_from_the_ir_stays_text(shell):
    with sx.module(MARKUP) as module:
        options = {"called_computations": [MARKUP], "extra_attributes": {MARKUP: MARKUP}}
        options |= {"result_types": [T(f'tensor<2xf32, "{MARKUP}">')], "operands": []}
        plain = sx.custom_call(MARKUP, **options)
        pseudo = sx.custom_call("stablehlo.dynamic_top_k", **options)
    for item in (module, plain, sx.CustomCallAdaptor(plain), sx.DynamicTopKOpAdaptor(pseudo)):
        markup, text = shown(shell, item)
        assert "<img" not in markup
        assert MARKUP in text


def test_the_tour_runs():
    notebook = nbformat.read(ROOT / "examples" / "tour.ipynb", 4)
    nbclient.NotebookClient(notebook, resources={"metadata": {"path": ROOT / "examples"}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert [o.ename for o in outputs if o.output_type == "error"] == ["VerificationError"]
    assert sum("text/html" in output.get("data", {}) for output in outputs) >= 4
