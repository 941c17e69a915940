from cbptool import api
from cbptool.cli import streams
from cbptool.cli.adapter import Data, LoadedModel, PageOutput, command
from cbptool.options.stages import RunOptions

EXAMPLE = "cbptool report test.csv -m model.h5 -o report.html"


@command
def run(data: Data, model: LoadedModel, options: RunOptions, output: PageOutput = None) -> None:
    """Write one self-contained HTML page about a model on this data. It shows some of the rows."""
    streams.write_text(api.report(data, model, **options.given()), output)
