import contextlib
import functools
import io
import re

import pytest
from support import ROOT

import stablehlo_ext as sx

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# An example, and the block of output after it if there is one.
EXAMPLE = re.compile(r"```python\n(.*?)```(?:\s*```text\n(.*?)```)?", re.DOTALL)


@pytest.mark.parametrize(
    "page", [p for p in PAGES if "```python" in p.read_text()], ids=lambda p: p.name
)
def test_the_examples_run_and_print_what_the_page_says(page, monkeypatch):
    monkeypatch.chdir(ROOT)
    namespace = {"__name__": "example"}
    for code, expected in EXAMPLE.findall(page.read_text()):
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(code, namespace)
        assert printed.getvalue().rstrip() == expected.rstrip()


@pytest.mark.parametrize("cls", sx.DYNAMIC_OPS)
def test_the_rule_tables_are_the_codes(cls):
    page = (ROOT / "docs" / "pseudo-ops.md").read_text()
    section = page.split(f"## {cls.target.removeprefix('stablehlo.')}\n")[1].split("\n## ")[0]
    rows = re.findall(r"^\| (\w+)( \(warning\))? \| `(.*)` \|$", section, re.MULTILINE)
    listed = [(label, text, "warning" if warning else "error") for label, warning, text in rows]
    assert listed == [(rule.label, rule.text, rule.severity) for rule in cls.rules[2:]]


def test_the_python_names_in_the_cpp_tables_exist():
    names = re.findall(r"`sx\.([\w.]+)", (ROOT / "docs" / "cpp-names.md").read_text())
    assert len(names) > 40
    for name in names:
        functools.reduce(getattr, name.split("."), sx)


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!http)([\w./-]+)[#)]", page.read_text()):
        assert (page.parent / target).exists(), target
