"""Makes a typer command of a function that takes sets of options, and gives it its exit status."""

import inspect
import os
from collections.abc import Callable
from typing import Annotated, Any

import typer

from cbptool.cli import terminal
from cbptool.errors import CbptoolError
from cbptool.options.base import Options, Spec

Data = Annotated[str, typer.Argument(metavar="DATA", help="A data file, or - for standard input.", show_default=False)]
ModelFile = Annotated[
    str | None, typer.Option("-m", "--model", metavar="FILE", help="The model. Default: standard input.")
]
Output = Annotated[str | None, typer.Option("-o", "--output", metavar="FILE", help="Default: standard output.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
_Quiet = Annotated[bool, typer.Option("-q", "--quiet", help="Print only warnings and errors.")]

_METAVARS = {int: "N", float: "F", os.PathLike: "FILE"}


def metavar(spec: Spec) -> str:
    return spec.metavar or "|".join(filter(None, (_METAVARS.get(spec.kind), *spec.choices)))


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
        rich_help_panel=spec.group,
        show_default=False,
        autocompletion=(lambda: list(spec.choices)) if spec.choices else None,
    )
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[value | None, settings]
    )


def _status(error: Exception) -> int:
    """Report an expected failure in one line."""
    if isinstance(error, BrokenPipeError):
        return 141
    if isinstance(error, OSError):
        terminal.complain(f"{error.filename or 'input or output failed'}: {error.strerror or error}")
    else:
        terminal.complain(
            "out of memory; use fewer rows, columns or units" if isinstance(error, MemoryError) else str(error)
        )
    return error.status if isinstance(error, CbptoolError) else 1


def command(function: Callable[..., None]) -> Callable[..., None]:
    """Each parameter that is annotated as a set of options becomes that set's flags."""
    own = inspect.signature(function).parameters.values()
    sets = {p.name: p.annotation for p in own if isinstance(p.annotation, type) and issubclass(p.annotation, Options)}

    def run(quiet: bool, **values: Any) -> None:
        try:
            for name, kind in sets.items():
                values[name] = kind(
                    **{key: None if (value := values.pop(key)) == [] else value for key in kind.declared()}
                )
            with terminal.reporting(quiet):
                function(**values)
        except (CbptoolError, OSError, MemoryError) as error:
            raise typer.Exit(_status(error)) from error

    plain = [p.replace(kind=p.KEYWORD_ONLY) for p in own if p.name not in sets]
    quiet = inspect.Parameter("quiet", inspect.Parameter.KEYWORD_ONLY, default=False, annotation=_Quiet)
    flags = [_parameter(kind, name) for kind in sets.values() for name in _by_group(kind)]
    run.__signature__ = inspect.Signature([*plain, quiet, *flags])  # type: ignore[attr-defined]
    run.__annotations__, run.__doc__ = {}, function.__doc__
    return run


def _by_group(kind: type[Options]) -> list[str]:
    """A command's own options first, then those that it inherits."""
    declared = [
        name
        for base in kind.__mro__
        for name in vars(base).get("__dataclass_fields__", ())
        if name in inspect.get_annotations(base)
    ]
    return list(dict.fromkeys(declared))
