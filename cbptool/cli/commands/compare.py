from typing import Annotated

import typer

from cbptool import api
from cbptool.cli import streams
from cbptool.cli.adapter import Data, Json, ResultOutput, command
from cbptool.cli.outputs import Role
from cbptool.errors import UsageError
from cbptool.options.stages import RunOptions

EXAMPLE = "cbptool compare test.csv -m old.h5 -m new.h5"


@command
def run(
    data: Data,
    models: Annotated[
        list[str], typer.Option("-m", "--model", metavar="FILE", help="A model; pass it twice."), Role.MODEL
    ],
    options: RunOptions,
    output: ResultOutput = None,
    as_json: Json = False,
) -> None:
    """Test whether two models differ on the same rows: in accuracy, log loss and AUC, or in a number's error."""
    if len(models) != 2:
        raise UsageError(f"compare takes two models, not {len(models)}; pass -m A -m B")
    first, second = (streams.read_model(model, data.path) for model in models)
    result = api.compare(data, first, second, **options.given())
    streams.write_result({"models": models} | result, "comparison", output, as_json)
