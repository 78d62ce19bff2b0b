"""A parser for LLVM's flag syntax, and the flags that both commands have.

argparse only lays out the help. It cannot read flags that take one dash or two, switches that take
`=false`, or flags that are known only by asking the pass registry.
"""

from __future__ import annotations

import argparse
import dataclasses
import difflib
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Generic, NamedTuple, NoReturn, TypeVar

DEFAULT_MARKER = "// -----"
_BOOLEANS = {"": True, "true": True, "1": True, "false": False, "0": False}


class Flag(NamedTuple):
    """How one option is written on the command line."""

    help: str
    metavar: str | None = None  # None for a switch. In brackets, the value is optional.
    type: Callable[[str], Any] = str
    needs: str = ""  # "--a or --b": one of these must be given too.
    repeats: bool = False  # `type` returns a tuple, and the tuples of all uses are joined.
    short: str | None = None

    @property
    def is_switch(self) -> bool:
        return self.metavar is None or self.metavar.startswith("[")


def flag(*args: Any, default: Any = None, **kwargs: Any) -> Any:
    """Declares a field `a_b` of `Options` as the flag `--a-b`. The arguments are `Flag`'s."""
    declared = Flag(*args, **kwargs)
    if default is None:
        default = () if declared.repeats else False if declared.is_switch else None
    return dataclasses.field(default=default, metadata={"flag": declared})


def count(text: str) -> int:
    """Parses a non-negative integer."""
    if not re.fullmatch(r"[0-9]{1,18}", text):
        raise ValueError(f"expected a number from 0 up, got {text!r}")
    return int(text)


def one_of(name: str, choices: Sequence[str]) -> Callable[[str], str]:
    """Returns a parser for the flag `name` that accepts only `choices`."""

    def parse(text: str) -> str:
        if text not in choices:
            raise ValueError(f"{name} must be one of {', '.join(choices)}, got {text!r}")
        return text

    return parse


def engine_flag(needs: str) -> Any:
    def parse(text: str) -> str:
        from stablehlo_ext.consumers.built_in import ENGINES

        return one_of("--engine", list(ENGINES))(text)

    text = "interpreter (the default), xla or iree"
    return flag(text, "NAME", parse, needs, default="interpreter")


# fmt: off
@dataclasses.dataclass(frozen=True)
class Options:
    """A parsed command line. Each command adds its own flags in a subclass."""

    input: str = "-"
    given: tuple[tuple[str, Any], ...] = ()  # Each flag's name and value, in the order written.
    output: str = flag("write here, only if the command succeeds", "FILE", default="-", short="-o")
    version: bool = flag("print the versions of this tool and its bindings")
    split_input_file: bool | str = flag(
        f"process each chunk between '{DEFAULT_MARKER}' lines separately", "[=MARKER]")
    verify_diagnostics: bool | str = flag(
        "check diagnostics against the expected-* comments", "[=only-expected]",
        one_of("--verify-diagnostics", ["true", "false", "all", "only-expected"]))
    allow_unregistered_dialect: bool = flag("allow ops of unknown dialects")
    load: tuple[str, ...] = flag(
        "run a Python file, and use its declarations and consumers; repeatable", "FILE",
        lambda path: (path,), repeats=True)
    mlir_print_op_generic: bool = flag("print ops in the generic form")
    mlir_print_debuginfo: bool = flag("print locations")
    mlir_print_local_scope: bool = flag("print no aliases")
    mlir_elide_elementsattrs_if_larger: int | None = flag(
        "elide literals of more than N elements", "N", count)
    mlir_disable_threading: bool = flag(argparse.SUPPRESS)
# fmt: on


_OptionsT = TypeVar("_OptionsT", bound=Options)


@dataclasses.dataclass(frozen=True)
class CommandLine(Generic[_OptionsT]):
    """The syntax and the help of one command."""

    program: str
    usage: str
    description: str
    examples: str
    options: type[_OptionsT]
    exclusive: Sequence[str]
    needs_one_exclusive: bool = False
    # Turns an undeclared flag's name and value into a declared flag's, or returns None.
    pass_flag: Callable[[str, str], tuple[str, Any] | None] | None = None
    # Returns the help of the pass flags that `--help` lists, by flag.
    listed_passes: Callable[[], Mapping[str, str]] = dict

    @property
    def flags(self) -> dict[str, Flag]:
        fields = [field for field in dataclasses.fields(self.options) if field.metadata]
        return {"--" + field.name.replace("_", "-"): field.metadata["flag"] for field in fields}

    def help(self) -> argparse.ArgumentParser:
        """Returns an argparse parser that serves only to print the help and usage errors."""
        parser = argparse.ArgumentParser(
            prog=self.program,
            usage=f"%(prog)s {self.usage}",
            description=self.description,
            epilog=f"examples:\n{self.examples}\n\n"
            "exit status: 0 on success, 1 on errors, 2 on bad usage",
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        parser.add_argument("FILE", nargs="?", help="the input; by default, standard input")
        for name, flag in self.flags.items():
            how: Any = {"action": "store_true"} if flag.is_switch else {"metavar": flag.metavar}
            text = f"{flag.metavar} {flag.help}" if flag.is_switch and flag.metavar else flag.help
            parser.add_argument(*filter(None, [flag.short, name]), help=text, **how)
        group = parser.add_argument_group("the library's passes")
        for name, text in self.listed_passes().items():
            group.add_argument(name, action="store_true", help=text)
        return parser

    def parse(self, argv: Sequence[str]) -> _OptionsT:
        """Returns the options. Exits with 0 after `--help`, and with 2 on bad usage."""
        try:
            given, files = self._read(argv)
            values, flags = dict(given), self.flags  # A flag's last use counts.
            active = [name for name in flags if values.get(name, False) is not False]
            self._check(active, files)
            for name in filter(lambda name: flags[name].repeats, active):
                values[name] = tuple(x for other, items in given if other == name for x in items)
            return self.options(
                input=files[0] if files else "-",
                given=tuple((name, value) for name, value in given if name in active),
                **{name[2:].replace("-", "_"): value for name, value in values.items()},
            )
        except ValueError as error:
            self.help().error(str(error).strip())

    def _read(self, argv: Sequence[str]) -> tuple[list[tuple[str, Any]], list[str]]:
        """Returns the name and the parsed value of each flag, and the positional arguments."""
        flags = self.flags
        long_names = {f"-{flag.short}": name for name, flag in flags.items() if flag.short}
        given, files, words = list[tuple[str, Any]](), list[str](), iter(argv)
        for word in words:
            name, equals, value = word.removeprefix("-").removeprefix("-").partition("=")
            name = long_names.get(f"--{name}", f"--{name}")
            if word == "--":
                files += words
            elif word == "-" or not word.startswith("-"):
                files.append(word)
            elif name in ("--h", "--help"):
                self.help().print_help()
                raise SystemExit(0)
            elif (flag := flags.get(name)) is None:
                given.append((self.pass_flag and self.pass_flag(name, value)) or self._reject(name))
            elif flag.is_switch and value.lower() in _BOOLEANS:
                given.append((name, _BOOLEANS[value.lower()]))
            elif flag.metavar is None:
                raise ValueError(f"{name} takes true or false, got {value!r}")
            elif (text := value if equals else next(words, None)) is None:
                raise ValueError(f"{word} needs a value")
            else:
                given.append((name, flag.type(text)))
        return given, files

    def _check(self, active: Sequence[str], files: Sequence[str]) -> None:
        """Raises ValueError if flags conflict, one is missing, or there are several inputs."""
        modes = [name for name in active if name in self.exclusive]
        if len(modes) > 1:
            raise ValueError(f"argument {modes[1]}: not allowed with argument {modes[0]}")
        if self.needs_one_exclusive and not modes:
            raise ValueError(f"one of the arguments {' '.join(self.exclusive)} is required")
        if len(files) > 1:
            raise ValueError(f"unrecognized arguments: {' '.join(files[1:])}")
        for name in active:
            if (needs := self.flags[name].needs) and set(active).isdisjoint(needs.split(" or ")):
                raise ValueError(f"{name} needs {needs}")

    def _reject(self, name: str) -> NoReturn:
        close = difflib.get_close_matches(name, [*self.flags, *self.listed_passes()], 1, 0.75)
        no_pass = ", and these bindings have no such pass" if self.pass_flag else ""
        hint = f"; did you mean {close[0]}?" if close else ""
        raise ValueError(f"unknown flag {name}{no_pass}{hint}")
