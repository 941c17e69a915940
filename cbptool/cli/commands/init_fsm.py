from cbptool import api
from cbptool.cli import streams, terminal
from cbptool.cli.adapter import Data, ModelOutput, command
from cbptool.options.stages import FsmOptions

EXAMPLE = "cbptool init-fsm train.csv -k 12 -o fsm.h5"


@command
def run(data: Data, options: FsmOptions, output: ModelOutput = None) -> None:
    """Cluster each class, and make a Feature Space Mapping network with a node for each cluster."""
    model = api.init_fsm(data, **options.given())
    streams.write_model(model, output)
    terminal.list_counts("Nodes per class", model.report["nodes_per_class"])
