from cbptool import api
from cbptool.cli import streams
from cbptool.cli.adapter import Data, Json, LoadedModel, ResultOutput, command
from cbptool.options.predicting import ExplainOptions

EXAMPLE = "cbptool explain test.csv -m model.h5 --row 7"


@command
def run(
    data: Data, model: LoadedModel, options: ExplainOptions, output: ResultOutput = None, as_json: Json = False
) -> None:
    """Say why one row gets its answer: the effect of each column, and the most similar prototypes."""
    result = api.explain(data, model, **options.given())
    streams.write_result(result, "explanation", output, as_json)
