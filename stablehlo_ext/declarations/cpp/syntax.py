"""Writing a declaration's names and texts into C++, so that each stays in its place."""

from __future__ import annotations

import inspect
import re
import textwrap

_KEYWORDS = frozenset(
    """alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t
    char32_t class compl concept const consteval constexpr constinit const_cast continue co_await
    co_return co_yield decltype default delete do double dynamic_cast else enum explicit export
    extern false float for friend goto if inline int long mutable namespace new noexcept not not_eq
    nullptr operator or or_eq private protected public register reinterpret_cast requires return
    short signed sizeof static static_assert static_cast struct switch template this thread_local
    throw true try typedef typeid typename typeof union unsigned using virtual void volatile wchar_t
    while xor xor_eq""".split()
)
# Macros of the standard headers and of compilers, and the types that the header itself names.
_TAKEN = re.compile(
    r"NULL|EOF|NAN|INFINITY|EDOM|ERANGE|EINVAL|BUFSIZ|errno|assert|offsetof|std(in|out|err)|linux"
    r"|unix|u?int\d+_t|size_t|(SX|XLA_FFI)_\w*|_[A-Z_]\w*"
)


def identifier(name: str, owner: str) -> str:
    """Returns `name` if C++ can use it. Otherwise raises a ValueError that starts with `owner`."""
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
        raise ValueError(f"{owner}: {name!r} is not an ASCII identifier, as C++ needs; rename it")
    if name in _KEYWORDS:
        raise ValueError(f"{owner}: {name} is a C++ keyword; rename it")
    if _TAKEN.fullmatch(name):
        raise ValueError(f"{owner}: {name} is a macro, a type or a reserved name in C++; rename it")
    return name


def string_literal(text: str) -> str:
    """Returns a C++ literal for `text`, in UTF-8."""
    escaped = "".join(
        chr(byte) if 32 <= byte < 127 and chr(byte) not in '"\\' else f"\\{byte:03o}"
        for byte in text.encode()
    )
    return '"' + escaped.replace("??", "?\\?") + '"'  # Two question marks can start a trigraph.


def comment_text(text: str) -> str:
    """Returns `text` as one line that is safe after `//`."""
    printable = "".join(c if c.isprintable() else " " for c in text)
    # At the end of a line, a backslash or its trigraph would continue the comment.
    return re.sub(r"\?(?=\?)", "? ", " ".join(printable.split())).rstrip("\\ ")


def doc_comment(cls: type) -> list[str]:
    """Returns the first paragraph of a class's own docstring, as lines of comment."""
    paragraph = inspect.cleandoc(vars(cls).get("__doc__") or "").partition("\n\n")[0]
    return [f"// {comment_text(line)}" for line in textwrap.wrap(comment_text(paragraph), 96)]
