from typing import Annotated

import typer

from cbptool import api
from cbptool.cli.adapter import Data, command
from cbptool.cli.outputs import Role
from cbptool.options.using import SplitOptions

EXAMPLE = "cbptool split data.csv train.csv test.csv --share 0.25"


@command
def run(
    data: Data,
    train: Annotated[
        str,
        typer.Argument(metavar="TRAIN", help="The training file to write: CSV, TSV, Parquet, JSON Lines or NPZ."),
        Role.BY_NAME,
    ],
    test: Annotated[str, typer.Argument(metavar="TEST", help="The test file to write."), Role.BY_NAME],
    options: SplitOptions,
) -> None:
    """Split rows into two files: with equal class shares, by groups, or by age."""
    api.split(data, train, test, **options.given())
