from typing import Annotated

import typer

from cbptool import api
from cbptool.cli import streams
from cbptool.cli.adapter import Data, Json, ResultOutput, command
from cbptool.cli.outputs import Role
from cbptool.options.using import CvOptions

EXAMPLE = "cbptool cv train.csv -k 100 --folds 5 --repeats 3"


@command
def run(
    data: Data,
    options: CvOptions,
    output: ResultOutput = None,
    as_json: Json = False,
    predictions: Annotated[
        str | None, typer.Option(metavar="FILE", help="Write the out-of-fold predictions as CSV."), Role.ROWS
    ] = None,
) -> None:
    """Cross-validate train's options. The preprocessing is fitted inside each fold."""
    from cbptool.cli.rows import write_rows

    result = api.cv(data, **options.given())
    columns = result.pop("predictions")
    if predictions:
        write_rows([columns], predictions)
    streams.write_result(result, "cross_validation", output, as_json)
