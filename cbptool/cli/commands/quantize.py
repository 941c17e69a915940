from cbptool import api
from cbptool.cli import streams
from cbptool.cli.adapter import Data, ModelOutput, command
from cbptool.options.stages import QuantizeOptions

EXAMPLE = "cbptool quantize train.csv -k 200 --per-class -o codebook.h5"


@command
def run(data: Data, options: QuantizeOptions, output: ModelOutput = None) -> None:
    """Fit the preprocessing, and place prototypes among the rows."""
    streams.write_model(api.quantize(data, **options.given()), output)
