from typing import Annotated

import typer

from cbptool import api
from cbptool.cli import streams
from cbptool.cli.adapter import Json, command
from cbptool.cli.outputs import Role
from cbptool.errors import CbptoolError, UsageError, count
from cbptool.options.using import SweepOptions

EXAMPLE = "cbptool sweep plan.toml -o runs"


@command
def run(
    plan: Annotated[
        str, typer.Argument(metavar="PLAN", help="A TOML file with the data, options and grid."), Role.INPUT
    ],
    options: SweepOptions,
    output: Annotated[
        str | None, typer.Option("-o", "--output", metavar="DIR", help="The folder for the results.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Run a grid of trainings, and rank them. Running it again does only what is missing."""
    if output is None and not options.dry_run:
        raise UsageError("sweep needs a folder for its results; pass -o DIR")
    result = api.sweep(plan, output or "", **options.given())
    streams.write_result(result, "trials" if options.dry_run else "ranking", None, as_json)
    if result.get("failed"):
        raise CbptoolError(f"{count(result['failed'], 'trial')} failed; {output}/results.jsonl says why")
