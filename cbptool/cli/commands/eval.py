from cbptool import api
from cbptool.cli import streams
from cbptool.cli.adapter import Data, Json, LoadedModel, ResultOutput, command
from cbptool.options.using import EvalOptions

EXAMPLE = "cbptool eval test.csv -m model.h5 --min-accuracy 0.95"


@command
def run(
    data: Data, model: LoadedModel, options: EvalOptions, output: ResultOutput = None, as_json: Json = False
) -> None:
    """Measure a model on labelled rows. The figures are printed even if a gate refuses them."""
    from cbptool.stages.using import gates

    gates.check_fit(model, options)
    result = api.evaluate(data, model, threads=options.threads)
    streams.write_result(result, "evaluation", output, as_json)
    gates.check(result, options)
