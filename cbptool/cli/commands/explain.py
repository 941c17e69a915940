from cbptool import api
from cbptool.cli import streams
from cbptool.cli.adapter import Data, Json, ModelFile, Output, command
from cbptool.options.predicting import ExplainOptions
from cbptool.options.reading import ReadOptions

EXAMPLE = "cbptool explain test.csv -m model.h5 --row 7"


@command
def run(
    data: Data,
    options: ExplainOptions,
    reading: ReadOptions,
    model: ModelFile = None,
    output: Output = None,
    as_json: Json = False,
) -> None:
    """Say why one row gets its class: the units that decided, and how it differs from the nearest rival."""
    streams.check_output(output, data, reading.labels, model)
    result = api.explain(api.DataFile(data, reading), streams.read_model(model, data), **options.given())
    streams.write_result(result, "explanation", output, as_json)
