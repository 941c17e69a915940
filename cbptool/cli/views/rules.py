"""A model's rules, laid out for people."""

from cbptool.cli.tables import Result, View, lines
from cbptool.errors import count
from cbptool.present.rules import sentence
from cbptool.present.wording import percent


def rules(result: Result) -> View:
    texts = [
        f"{sentence(rule)}  # covers {rule['coverage']:.1%}, precision {percent(rule['precision'])}"
        for rule in result["rules"]
    ]
    yield lines(*texts)
    yield lines(
        f"# Accuracy {result['accuracy']:.2%} on {count(result['rows'], 'training row')}.",
        "# The first rule that holds decides. A gap is neither above nor below a number.",
    )
