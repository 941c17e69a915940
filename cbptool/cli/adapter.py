"""Makes a typer command of a function: its flags, the check of its outputs, its inputs and its exit status."""

import inspect
import os
from collections.abc import Callable, Iterator
from itertools import product
from typing import TYPE_CHECKING, Annotated, Any, get_args

import typer

from cbptool.cli import outputs, streams, terminal
from cbptool.cli.outputs import File, Role
from cbptool.errors import CbptoolError
from cbptool.options.base import Options, Spec

if TYPE_CHECKING:
    from cbptool.api import DataFile
    from cbptool.model.model import Model

# A parameter that names a file has a role, from which `outputs.check` knows what is read and what is written.
_DataName = Annotated[
    str,
    typer.Argument(metavar="DATA", help="A data file or folder, or - for standard input.", show_default=False),
    Role.INPUT,
]
ModelFile = Annotated[
    str | None, typer.Option("-m", "--model", metavar="FILE", help="The model. Default: standard input."), Role.MODEL
]
_OUTPUT = typer.Option("-o", "--output", metavar="FILE", help="Default: standard output.")
ModelOutput = Annotated[str | None, _OUTPUT, Role.NEW_MODEL]
ResultOutput = Annotated[str | None, _OUTPUT, Role.RESULT]
PageOutput = Annotated[str | None, _OUTPUT, Role.PAGE]
RowsOutput = Annotated[str | None, _OUTPUT, Role.ROWS]

Data = Annotated["DataFile", "Named by DATA, with the data options."]
LoadedModel = Annotated["Model", "Named by -m, and read before the command starts."]

Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
_Quiet = Annotated[bool, typer.Option("-q", "--quiet", help="Print only warnings and errors.")]

_METAVARS = {int: "N", float: "F", os.PathLike: "FILE"}


def metavar(spec: Spec) -> str:
    return spec.metavar or "|".join(filter(None, (_METAVARS.get(spec.kind), *spec.choices)))


def _is_research(kind: type[Options], name: str) -> bool:
    return kind.declared()[name][0].group in getattr(kind, "research", ())


def _parameter(kind: type[Options], name: str) -> inspect.Parameter:
    spec, default = kind.declared()[name]
    flag, help_ = kind.flag(name), spec.help
    if spec.kind is bool and default is not False:
        flag += "/" + flag.replace("--", "--no-")
    # Choices go in the text: as a metavar they would squeeze it on a narrow terminal.
    shown = metavar(spec)
    if spec.kind is str and spec.choices:
        help_, shown = f"{help_} One of: {' '.join(spec.choices)}", "NAME"
    if default and spec.kind is not bool:  # typer's own default is None, which tells that an option was not given.
        help_ += f"{'' if help_.endswith('.') else '.'} Default: {default}."
    value: Any = (
        list[str] if spec.kind is tuple else spec.kind if spec.kind in (bool, int, float) and not spec.choices else str
    )
    settings = typer.Option(
        flag,
        help=help_,
        metavar=shown or None,
        rich_help_panel=f"For research: {spec.group}" if _is_research(kind, name) else spec.group,
        show_default=False,
        autocompletion=(lambda: list(spec.choices)) if spec.choices else None,
    )
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[value | None, settings]
    )


def _as_typed(parameter: inspect.Parameter) -> inspect.Parameter:
    """A command's own parameter, as the command line takes it."""
    if parameter.annotation is LoadedModel:
        parameter = parameter.replace(annotation=ModelFile, default=None)
    elif parameter.annotation is Data:
        parameter = parameter.replace(annotation=_DataName)
    return parameter.replace(kind=parameter.KEYWORD_ONLY)


def _own_files(parameters: list[inspect.Parameter], values: dict[str, Any]) -> Iterator[File]:
    for parameter in parameters:
        _, settings, *roles = get_args(parameter.annotation)
        given, shorthand = values[parameter.name], {"model": "-m", "output": "-o"}.get(parameter.name)
        flag = shorthand or (f"--{parameter.name}" if parameter.default is None else settings.metavar)
        if given is None and shorthand:
            given = "-"
        for role, name in product(roles, given if isinstance(given, list) else [given]):
            if name is not None:
                yield File(role, flag, name)


def _option_files(options: Options) -> Iterator[File]:
    """A file among the options is only read, unless it is the checkpoint."""
    for key, (spec, _) in options.declared().items():
        if spec.kind is os.PathLike and (name := getattr(options, key)) is not None:
            yield File(Role.CHECKPOINT if key == "checkpoint" else Role.INPUT, options.flag(key), name)


def _open_inputs(own: list[inspect.Parameter], values: dict[str, Any]) -> None:
    """Put the data file and the model in place of their names."""
    data = values.get("data")
    for parameter in own:
        if parameter.annotation is Data:
            from cbptool.api import DataFile

            values[parameter.name] = DataFile(values[parameter.name], values.pop("reading"))
        elif parameter.annotation is LoadedModel:
            values[parameter.name] = streams.read_model(values[parameter.name], data)


def command(function: Callable[..., None]) -> Callable[..., None]:
    """Each parameter that is annotated as a set of options becomes that set's flags.

    Before the function is called, its outputs are checked and its model is read.
    """
    own = list(inspect.signature(function).parameters.values())
    sets = {p.name: p.annotation for p in own if isinstance(p.annotation, type) and issubclass(p.annotation, Options)}
    plain = [_as_typed(p) for p in own if p.name not in sets]
    if any(p.annotation is Data for p in own):
        from cbptool.options.reading import ReadOptions

        sets["reading"] = ReadOptions

    def run(quiet: bool, **values: Any) -> None:
        try:
            named = list(_own_files(plain, values))
            for name, kind in sets.items():
                values[name] = kind(
                    **{key: None if (value := values.pop(key)) == [] else value for key in kind.declared()}
                )
                named += _option_files(values[name])
            outputs.check(named, values.get("as_json", False))
            with terminal.reporting(quiet):
                _open_inputs(own, values)
                function(**values)
        except (CbptoolError, OSError, MemoryError) as error:
            raise typer.Exit(terminal.failure_status(error)) from error

    quiet = inspect.Parameter("quiet", inspect.Parameter.KEYWORD_ONLY, default=False, annotation=_Quiet)
    declared = [(kind, name) for kind in sets.values() for name in _by_group(kind)]
    flags = [_parameter(*option) for option in sorted(declared, key=lambda option: _is_research(*option))]
    run.__signature__ = inspect.Signature([*plain, quiet, *flags])  # type: ignore[attr-defined]
    run.__annotations__, run.__doc__ = {}, function.__doc__
    return run


def _by_group(kind: type[Options]) -> list[str]:
    """A command's own options first, then those that it inherits."""
    declared = [
        name
        for base in kind.__mro__
        for name in vars(base).get("__dataclass_fields__", ())
        if name in inspect.get_annotations(base) and name in kind.declared()
    ]
    return list(dict.fromkeys(declared))
