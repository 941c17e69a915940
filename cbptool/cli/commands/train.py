import os

from cbptool import api
from cbptool.cli import streams
from cbptool.cli.adapter import Data, ModelFile, Output, command
from cbptool.compiling.workers import ahead_of
from cbptool.errors import UsageError
from cbptool.kernels.simd import pool
from cbptool.options.reading import ReadOptions
from cbptool.options.stages import TrainOptions

EXAMPLE = "cbptool train train.csv --init vq -o model.h5"


@command
def run(
    data: Data, options: TrainOptions, reading: ReadOptions, model: ModelFile = None, output: Output = None
) -> None:
    """Train a network: afresh with --init, or on from the model that it is given."""
    inputs = (data, reading.labels, options.valid, options.from_)
    streams.check_output(output, *inputs, binary=True)
    if options.checkpoint is not None:
        streams.check_output(os.fspath(options.checkpoint), *inputs, model)
        if output and os.path.realpath(output) == os.path.realpath(options.checkpoint):
            raise UsageError("--checkpoint and -o name the same file, which success would remove; name another")
    if options.init and model:
        raise UsageError("--init starts afresh, so it takes no -m; pass one of them")
    start = None if options.init else streams.read_model(model, data, ", or start afresh with --init vq")
    with (
        pool.budget(options.threads),
        ahead_of(options.init),
        api.training(api.DataFile(data, reading), start, options) as trained,
    ):
        streams.write_model(trained, output)
