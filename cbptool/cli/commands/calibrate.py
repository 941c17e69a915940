from cbptool import api
from cbptool.cli import streams, terminal
from cbptool.cli.adapter import Data, LoadedModel, ModelOutput, command
from cbptool.options.using import ThresholdOptions

EXAMPLE = "cbptool calibrate train.csv -m codebook.h5 --max-error 0.1 -o labelled.h5"
_BANDS = {"1": 1.0, "0.9 to 1": 0.9, "0.8 to 0.9": 0.8, "0.6 to 0.8": 0.6, "below 0.6": 0.0}


def _by_reliability(reliabilities: list[float | None]) -> dict[str, int]:
    bands = [next(band for band, low in _BANDS.items() if value >= low) for value in reliabilities if value is not None]
    return {band: bands.count(band) for band in _BANDS} | {"empty": reliabilities.count(None)}


@command
def run(data: Data, model: LoadedModel, options: ThresholdOptions, output: ModelOutput = None) -> None:
    """Give each prototype of a codebook its class shares or its mean; or set the threshold of a two-class network."""
    labelled = api.calibrate(data, model, **options.given())
    if "prototypes_per_class" in labelled.report:
        terminal.list_counts("Prototypes per class", labelled.report["prototypes_per_class"])
        terminal.list_counts("Prototypes by reliability", _by_reliability(labelled.report["reliability"]))
    streams.write_model(labelled, output)
