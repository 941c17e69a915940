from cbptool import api
from cbptool.cli import streams
from cbptool.cli.adapter import Data, LoadedModel, ModelOutput, command
from cbptool.options.stages import ConvertOptions

EXAMPLE = "cbptool convert train.csv -m labelled.h5 --activation sigmoid -o network.h5"


@command
def run(data: Data, model: LoadedModel, options: ConvertOptions, output: ModelOutput = None) -> None:
    """Make a CBP network of a codebook or an FSM network, or read the codebook out of one."""
    streams.write_model(api.convert(data, model, **options.given()), output)
