from cbptool import api
from cbptool.cli.adapter import Data, Json, LoadedModel, RowsOutput, command
from cbptool.kernels.simd import pool
from cbptool.options.predicting import PredictOptions

EXAMPLE = "cbptool predict new.csv -m model.h5 --proba --reject 0.8"


@command
def run(
    data: Data, model: LoadedModel, options: PredictOptions, output: RowsOutput = None, as_json: Json = False
) -> None:
    """Predict each row's class or number, and print CSV or JSON Lines. Rows from a pipe are answered as they come."""
    from cbptool.cli.rows import write_rows
    from cbptool.stages.using.predict import Predicting

    predicting, lenient = Predicting(model, options, data.options), data.path == "-" and options.reject is not None
    with pool.budget(options.threads):
        blocks = api.blocks(data, model, live=True, lenient=lenient, kept=options.keep)
        write_rows(predicting.columns(blocks, lenient), output, as_json)
    predicting.finish()
