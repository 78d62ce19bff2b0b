import contextlib
import functools
import io
import re
import shlex
import shutil
import subprocess
import sys

import pytest
from support import ROOT, signature

import stablehlo_ext as sx
from stablehlo_ext.cli import opt, translate
from stablehlo_ext.consumers.workaround import WorkaroundPass
from stablehlo_ext.declarations.targets import targets_of
from stablehlo_ext.transforms.catalog import PASSES

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# An example, and the block of output after it if there is one.
EXAMPLE = re.compile(r"```python\n(.*?)```(?:\s*```text\n(.*?)```)?", re.DOTALL)
DECOMPOSITIONS = ROOT / "docs" / "decompositions.md"
KERNEL_TABLE = re.compile(r"\| Targets .*\n(\|.*\n)*")
WORKAROUND_PASSES = [step for step in PASSES.values() if isinstance(step, WorkaroundPass)]


@pytest.mark.parametrize(
    "page",
    [
        # LiteRT's page downloads a model, and needs the `litert` extra.
        pytest.param(page, id=page.name, marks=[pytest.mark.slow] * (page.stem == "litert"))
        for page in PAGES
        if "```python" in page.read_text()
    ],
)
def test_the_examples_run_and_print_what_the_page_says(page, monkeypatch):
    monkeypatch.chdir(ROOT)
    namespace = {"__name__": "example"}
    for code, expected in EXAMPLE.findall(page.read_text()):
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(code, namespace)
        assert printed.getvalue().rstrip() == expected.rstrip()


def test_each_signature_with_keywords_is_the_codes():
    text = " ".join(" ".join(page.read_text().split()) for page in PAGES)
    found = re.findall(r"`(?:sx\.)?(\w+)(\([^`]*\*[^`]*\))`", text)
    listed = [(name, spelled) for name, spelled in found if hasattr(sx, name) and name.islower()]
    assert len(listed) >= 10
    for name, spelled in listed:
        real = signature(getattr(sx, name)).replace(", result_types=None, loc=None, ip=None", "")
        assert spelled.replace('"', "'") == real, name


def test_the_lit_examples_pass(tmp_path):
    examples = re.findall(r"(?s)```mlir\n(.*?)```", "".join(page.read_text() for page in PAGES))
    for i, text in enumerate(examples):
        (tmp_path / f"{i}.mlir").write_text(text)
    shutil.copy(ROOT / "lit_tests" / "lit.cfg.py", tmp_path)
    command = [sys.executable, "-c", "from lit.main import main; main()", "-v", tmp_path]
    report = subprocess.run(command, capture_output=True, text=True).stdout
    assert report.count("PASS: ") == len(examples) > 0, report


def test_the_commands_example_runs(tmp_path, monkeypatch, capfd):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    block = re.search(r"(?s)```sh\n(.*?)```", (ROOT / "docs" / "opt.md").read_text())[1]
    for program, *words in map(shlex.split, block.splitlines()):
        assert {opt.PROGRAM: opt, translate.PROGRAM: translate}[program].main(words) == 0
    assert "tensor<2x11xf32>" in capfd.readouterr().out


def test_the_readme_and_the_site_list_every_page():
    readme, index = ((ROOT / name).read_text() for name in ("README.md", "docs/index.md"))
    names = {page.stem for page in PAGES} - {"README", "index"}
    assert set(re.findall(r"^\| \[.*?\]\(docs/(.*?)\.md\) \|", readme, re.MULTILINE)) == names
    assert names <= set(index.split())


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


def kernel_table():
    rows = {}
    for cls in sx.KERNELS:
        names = [
            re.sub(r"^(cu|hip|oneapi)", "*", re.sub("^lapack_.", "lapack_?", t))
            for t in targets_of(cls)
        ]
        rows.setdefault((cls.method, cls.cost, cls.accuracy), {}).update(dict.fromkeys(names))
    lines = [(", ".join(f"`{name}`" for name in names), *facts) for facts, names in rows.items()]
    lines = [("Targets", "Algorithm", "Cost", "Accuracy"), ("---",) * 4, *lines]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def test_the_table_of_kernels_is_the_codes():
    assert KERNEL_TABLE.search(DECOMPOSITIONS.read_text())[0] == kernel_table()


def markdown(headings, rows):
    lines = [headings, ("---",) * len(headings), *rows]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def op_list(names):
    return ", ".join(f"`{name}`" for name in names) if len(names) < 25 else "Most ops"


def workaround_table(engine):
    prefix = f"{engine}-"
    steps = [step for step in WORKAROUND_PASSES if step.name.startswith(prefix)]
    return markdown(
        ("Bug", "Ops", "Pass"),
        [
            (
                row.bug + (f" Fixed in jaxlib {row.fixed_in}." if row.fixed_in else ""),
                op_list(row.ops.split()),
                f"`{step.name}`",
            )
            for step in steps
            for row in step.rows
        ],
    )


def pass_table():
    rows = [(f"`{name}`", step.description) for name, step in PASSES.items()]
    return markdown(("Pass", "What it does"), rows)


def with_generated_tables(text):
    """Each table after a line such as `<!-- generated: passes -->` comes from the code."""

    def table(found):
        kind, *words = found[2].split()
        return found[1] + {"passes": pass_table, "workarounds": workaround_table}[kind](*words)

    return re.sub(r"(<!-- generated: (.*) -->\n\n)(?:\|.*\n)*", table, text)


def test_the_generated_tables_are_the_codes():
    text = "".join(page.read_text() for page in PAGES)
    assert with_generated_tables(text) == text
    assert pass_table() in text
    assert all(row.bug in text for step in WORKAROUND_PASSES for row in step.rows)


if __name__ == "__main__":
    DECOMPOSITIONS.write_text(KERNEL_TABLE.sub(kernel_table(), DECOMPOSITIONS.read_text()))
    for page in PAGES:
        page.write_text(with_generated_tables(page.read_text()))
