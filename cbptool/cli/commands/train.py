from cbptool import api
from cbptool.cli import streams
from cbptool.cli.adapter import Data, ModelFile, ModelOutput, command
from cbptool.compiling.workers import ahead_of
from cbptool.errors import UsageError
from cbptool.kernels.simd import pool
from cbptool.options.stages import TrainOptions

EXAMPLE = "cbptool train train.csv --init auto -o model.h5"


@command
def run(data: Data, options: TrainOptions, model: ModelFile = None, output: ModelOutput = None) -> None:
    """Train a network: afresh with --init, or on from the model that it is given."""
    if options.init and model:
        raise UsageError("--init starts afresh, so it takes no -m; pass one of them")
    start = None if options.init else streams.read_model(model, data.path, ", or start afresh with --init auto")
    with pool.budget(options.threads), ahead_of(options.init), api.training(data, start, options) as trained:
        streams.write_model(trained, output)
