from cbptool.cli import streams
from cbptool.cli.adapter import Json, ModelFile, ResultOutput, command

EXAMPLE = "cbptool train train.csv --init auto -k 12 | cbptool rules"


@command
def run(model: ModelFile = None, output: ResultOutput = None, as_json: Json = False) -> None:
    """Print the parts of a mixed network, or the rules of an unrotated FSM network, in the data's own terms."""
    from cbptool.model import stored
    from cbptool.present.rules import rules_of

    rules = rules_of(stored.read(streams.model_source(model)))
    streams.write_result(rules, "rules", output, as_json)
