"""Sphinx's settings for the manual."""

import re
from pathlib import Path

project = "stablehlo_ext"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme, html_title, html_show_copyright = "furo", project, False
myst_heading_anchors = 3
default_role = "code"
autodoc_default_options = {"members": True, "inherited-members": "BaseException, tuple"}
autodoc_typehints = "none"
autodoc_preserve_defaults = True


def _fences_as_blocks(app, what, name, item, options, lines):
    """Docstrings mark code as Markdown does, and autodoc reads reStructuredText."""

    def block(fenced):
        return f".. code-block:: {fenced[1]}\n\n" + re.sub(r"(?m)^", "   ", fenced[2])

    lines[:] = re.sub(r"(?s)```(\w+)\n(.*?)```", block, "\n".join(lines)).split("\n")


def _readme_as_index(app, name, source):
    if name == "index":
        readme = (Path(app.srcdir).parent / "README.md").read_text()
        source[0] = re.sub(r"\]\((?!http)", "](../", readme).replace("../docs/", "") + source[0]


def setup(app):
    app.connect("source-read", _readme_as_index)
    app.connect("autodoc-process-docstring", _fences_as_blocks)
