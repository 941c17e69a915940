from cbptool import api
from cbptool.cli import streams
from cbptool.cli.adapter import Data, Json, ModelFile, Output, command
from cbptool.options.reading import ReadOptions
from cbptool.options.using import EvalOptions

EXAMPLE = "cbptool eval test.csv -m model.h5 --min-accuracy 0.95"


@command
def run(
    data: Data,
    options: EvalOptions,
    reading: ReadOptions,
    model: ModelFile = None,
    output: Output = None,
    as_json: Json = False,
) -> None:
    """Measure a model on labelled rows. The figures are printed even if a gate refuses them."""
    from cbptool.stages.using.evaluate import check_gates

    streams.check_output(output, data, reading.labels, model)
    result = api.evaluate(api.DataFile(data, reading), streams.read_model(model, data), threads=options.threads)
    streams.write_result(result, "evaluation", output, as_json)
    check_gates(result, options)
