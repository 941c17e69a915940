from cbptool import api
from cbptool.cli import streams
from cbptool.cli.adapter import Data, Json, LoadedModel, ResultOutput, command
from cbptool.options.stages import RunOptions

EXAMPLE = "cbptool check new.csv -m model.h5"


@command
def run(
    data: Data, model: LoadedModel, options: RunOptions, output: ResultOutput = None, as_json: Json = False
) -> None:
    """Compare rows with those of training, column by column. Exit with status 4 if they have drifted."""
    from cbptool.stages.using.check import check_gate

    result = api.check(data, model, **options.given())
    streams.write_result(result, "drift", output, as_json)
    check_gate(result)
