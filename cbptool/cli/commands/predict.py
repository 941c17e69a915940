from cbptool import api
from cbptool.cli import streams
from cbptool.cli.adapter import Data, Json, ModelFile, Output, command
from cbptool.kernels.simd import pool
from cbptool.options.predicting import PredictOptions
from cbptool.options.reading import ReadOptions

EXAMPLE = "cbptool predict new.csv -m model.h5 --proba --reject 0.8"


@command
def run(
    data: Data,
    options: PredictOptions,
    reading: ReadOptions,
    model: ModelFile = None,
    output: Output = None,
    as_json: Json = False,
) -> None:
    """Classify rows, and print CSV or JSON Lines. Rows from a pipe are answered as they come."""
    from cbptool.cli.rows import write_rows
    from cbptool.stages.using.predict import predict

    streams.check_output(output, data, reading.labels, model)
    loaded = streams.read_model(model, data)
    with pool.budget(options.threads):
        write_rows(
            predict(api.blocks(api.DataFile(data, reading), loaded, live=True), loaded, options), output, as_json
        )
