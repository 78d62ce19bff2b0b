"""`stablehlo-ext-gen`: writes the C++ header for the kernels that a Python file declares."""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from pathlib import Path

from stablehlo_ext.cli import command
from stablehlo_ext.cli.loading import load_declarations
from stablehlo_ext.declarations.cpp.header import cpp_header
from stablehlo_ext.declarations.kernel import Kernel
from stablehlo_ext.formats.output import write_output, writing

PROGRAM = "stablehlo-ext-gen"


def main(argv: Sequence[str] | None = None) -> int:
    """Runs the command, and returns its exit status. After an error, the output is untouched."""
    parser = argparse.ArgumentParser(
        prog=PROGRAM, description="Runs a Python file, and writes a C++ header for its kernels."
    )
    parser.add_argument("file", type=Path, help="the Python file that declares the kernels")
    parser.add_argument("-o", "--output", default="-", help="the header (default: standard output)")
    return command.exit_status(PROGRAM, lambda: _generate(**vars(parser.parse_args(argv))))


def console_main() -> None:
    """The entry point of the installed command."""
    command.run_as_command(main)


def _generate(file: Path, output: str) -> int:
    try:
        kernels = [cls for cls in load_declarations([str(file)]) if issubclass(cls, Kernel)]
    except ValueError as error:  # This command has no such flag.
        raise ValueError(str(error).removeprefix("--load: ")) from None
    if not kernels:
        raise ValueError(f"{file} declares no Kernel")
    if Path(output).exists() and file.samefile(output):
        raise ValueError(f"the output {output} would overwrite the declarations")
    write_output(output, writing(cpp_header(*kernels).encode()))
    return 0


if __name__ == "__main__":
    console_main()
