from typing import Annotated

import typer

from cbptool import api
from cbptool.cli.adapter import LoadedModel, command
from cbptool.cli.outputs import Role

EXAMPLE = "cbptool export -m model.h5 -o model.onnx"


@command
def run(
    model: LoadedModel,
    output: Annotated[
        str, typer.Option("-o", "--output", metavar="FILE", help="Its name ends in .onnx or .csv."), Role.BY_NAME
    ],
) -> None:
    """Write a model with its preprocessing as ONNX, or its units in the data's own units as CSV."""
    api.export(model, output)
