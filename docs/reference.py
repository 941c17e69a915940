"""Print docs/commands.md from the commands themselves."""

from pathlib import Path

import typer

from cbptool.cli.main import COMMANDS, build
from cbptool.options.reading import ReadOptions

INTRODUCTION = Path(__file__).with_name("commands.head").read_text("utf-8")


def rows(parameters):
    yield from ("| Option | Meaning |", "| --- | --- |")
    for parameter in parameters:
        name = " ".join(filter(None, [", ".join(parameter.opts + parameter.secondary_opts), parameter.metavar]))
        yield "| `{}` | {} |".format(*(text.replace("|", "\\|") for text in (name, parameter.help)))


def main():
    commands, reading = typer.main.get_command(build(None)).commands, ReadOptions.declared()
    lines = [INTRODUCTION]
    for name in (name for group in COMMANDS.values() for name in group):
        command = commands[name]
        arguments = [p.metavar for p in command.params if p.param_type_name == "argument"]
        own = [p for p in command.params if p.param_type_name == "option" and p.name not in {*reading, "quiet"}]
        if name == "cv":
            own = [p for p in own if p.name == "init" or p.name not in {t.name for t in commands["train"].params}]
        lines += [
            f"## {' '.join([name, *arguments])}\n",
            command.help + " It takes `train`'s options too." * (name == "cv"),
            "",
        ]
        lines += [f"    {command.epilog.removeprefix('Example: ')}\n", *rows(own), ""]
    print("\n".join([*lines, "## Data options\n", *rows(p for p in commands["train"].params if p.name in reading)]))


if __name__ == "__main__":
    main()
