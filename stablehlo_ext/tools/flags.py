"""Command lines as LLVM's tools spell them, and the flags that both commands have."""

from __future__ import annotations

import argparse
import dataclasses
import difflib
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from stablehlo_ext.transforms.programs import ENGINES

DEFAULT_MARKER = "// -----"
_BOOLEANS = {"": True, "true": True, "1": True, "false": False, "0": False}


class Flag(NamedTuple):
    name: str
    help: str
    metavar: str | None = None  # A switch has none. One in brackets may be left out.
    type: Callable[[str], Any] = str
    needs: str = ""  # Flags of which one must be given too.
    repeats: bool = False  # Its values are lists, which add up.
    default: Any = None
    short: str | None = None

    @property
    def is_switch(self) -> bool:
        return self.metavar is None or self.metavar.startswith("[")


@dataclasses.dataclass(frozen=True)
class CommandLine:
    program: str
    usage: str
    description: str
    examples: str
    flags: Sequence[Flag]
    exclusive: Sequence[str]
    needs_one_exclusive: bool = False
    # Gives the row and the value for a flag that is not in `flags`, or None.
    other: Callable[[str, str], tuple[Flag, Any] | None] = lambda name, value: None

    def parser(self) -> argparse.ArgumentParser:
        parser = argparse.ArgumentParser(
            prog=self.program,
            usage=f"%(prog)s {self.usage}",
            description=self.description,
            epilog=f"examples:\n{self.examples}\n\n"
            "exit status: 0 when all is good, 1 on errors, 2 on bad usage",
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )
        parser.add_argument("input", nargs="?", default="-", metavar="FILE", help="or else stdin")
        group = parser.add_mutually_exclusive_group(required=self.needs_one_exclusive)
        for flag in self.flags:
            how: Any = {"action": "store_true"} if flag.is_switch else {"metavar": flag.metavar}
            text = f"{flag.metavar} {flag.help}" if flag.is_switch and flag.metavar else flag.help
            owner = group if flag.name in self.exclusive else parser
            owner.add_argument(*filter(None, [flag.short, flag.name]), help=text, **how)
        return parser

    def parse(self, argv: Sequence[str]) -> argparse.Namespace:
        """Each flag's value, and all of them in order as `given`. Bad usage exits with 2."""
        parser = self.parser()
        try:
            given, rest = self._read(argv)
        except ValueError as error:
            parser.error(str(error).strip())
        last = {flag.name: value for flag, value in given}
        on = [flag for flag in self.flags if last.get(flag.name, False) is not False]
        # argparse reports what is left over, and what conflicts.
        flags = parser.parse_args([f.name if f.is_switch else f"{f.name}=_" for f in on] + rest)
        for flag in on:
            if flag.needs and not {f.name for f in on} & set(flag.needs.split(" or ")):
                parser.error(f"{flag.name} needs {flag.needs}")
        for flag in self.flags:
            value = last.get(flag.name, bool(flag.default) if flag.is_switch else flag.default)
            if flag.repeats:
                value = [item for other, items in given if other is flag for item in items]
            setattr(flags, flag.name[2:].replace("-", "_"), value)
        flags.given = [(flag, value) for flag, value in given if last[flag.name] is not False]
        return flags

    def _read(self, argv: Sequence[str]) -> tuple[list[tuple[Flag, Any]], list[str]]:
        """Each flag with its value, and the other words."""
        rows = {flag.name: flag for flag in self.flags}
        rows |= {f"-{flag.short}": flag for flag in self.flags if flag.short}
        given, rest, words = list[tuple[Flag, Any]](), list[str](), iter(argv)
        for word in words:
            name, equals, value = word.removeprefix("-").removeprefix("-").partition("=")
            flag = rows.get(name := f"--{name}")
            if word == "--":
                rest += [word, *words]
            elif not word.startswith("-") or word == "-" or name in ("--h", "--help"):
                rest.append("--help" if word == "-help" else word)
            elif flag is None:
                given.append(self.other(name, value) or self._refuse(name))
            elif flag.is_switch and value.lower() in _BOOLEANS:
                given.append((flag, _BOOLEANS[value.lower()]))
            elif flag.metavar is None:
                raise ValueError(f"{name} takes true or false, got {value!r}")
            elif not equals and (value := next(words, "\0")) == "\0":
                raise ValueError(f"{word} needs a value")
            else:
                given.append((flag, flag.type(value)))
        return given, rest

    def _refuse(self, name: str) -> Any:
        close = difflib.get_close_matches(name, [flag.name for flag in self.flags], 1, 0.75)
        nor_a_pass = ", and these bindings have no such pass" * ("--PASS" in self.usage)
        hint = f"; did you mean {close[0]}?" if close else ""
        raise ValueError(f"unknown flag {name}{nor_a_pass}{hint}")


def count(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,18}", text):
        raise ValueError(f"expected a number from 0 up, got {text!r}")
    return int(text)


def one_of(flag: str, choices: Sequence[str]) -> Callable[[str], str]:
    def chosen(text: str) -> str:
        if text not in choices:
            raise ValueError(f"{flag} must be one of {', '.join(choices)}, got {text!r}")
        return text

    return chosen


def engine_flag(needs: str) -> Flag:
    choice = one_of("--engine", list(ENGINES))
    text = "interpreter (the default), xla or iree"
    return Flag("--engine", text, "NAME", choice, needs, default="interpreter")


# fmt: off
COMMON = [
    Flag("--output", "left untouched on any failure", "FILE", default="-", short="-o"),
    Flag("--version", "print the versions of this tool and its bindings"),
    Flag("--split-input-file", f"treat each part between '{DEFAULT_MARKER}' lines on its own",
         "[=MARKER]"),
    Flag("--verify-diagnostics", "hold diagnostics to the expected-* comments", "[=only-expected]",
         one_of("--verify-diagnostics", ["true", "false", "all", "only-expected"])),
    Flag("--allow-unregistered-dialect", "allow ops of unknown dialects"),
    Flag("--load", "run a Python file, and use the calls that it declares; repeatable", "FILE",
         lambda path: [path], repeats=True),
    Flag("--mlir-print-op-generic", "print ops in the generic form"),
    Flag("--mlir-print-debuginfo", "print locations"),
    Flag("--mlir-print-local-scope", "print no aliases"),
    Flag("--mlir-elide-elementsattrs-if-larger", "elide big literals", "N", count),
    Flag("--mlir-disable-threading", argparse.SUPPRESS),
]
# fmt: on
