from cbptool.cli import streams
from cbptool.cli.adapter import Json, ModelFile, ResultOutput, command

EXAMPLE = "cbptool info -m model.h5"


@command
def run(model: ModelFile = None, output: ResultOutput = None, as_json: Json = False) -> None:
    """Describe a model: its classes, each column's role and relevance, and the stages that made it."""
    from cbptool.model import stored

    streams.write_result(stored.read(streams.model_source(model)).summary(), "description", output, as_json)
