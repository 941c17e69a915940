"""A model's rules, laid out for people."""

from cbptool.cli.tables import Result, View, lines
from cbptool.errors import count
from cbptool.present.rules import sentence
from cbptool.present.wording import percent


def rules(result: Result) -> View:
    return _page(result) if "curves" in result else _ordered(result)


def _page(result: Result) -> View:
    from cbptool.present.page import Page

    yield lines(*Page(result).parts())
    yield lines(*Page(result).notes())


def _ordered(result: Result) -> View:
    agreement = f"; they agree with the network on {result['agreement']:.2%}" if "agreement" in result else ""
    texts = [
        f"{sentence(rule)}  # covers {rule['coverage']:.1%}, precision {percent(rule['precision'])}"
        for rule in result["rules"]
    ]
    yield lines(*texts)
    yield lines(
        f"# Accuracy {result['accuracy']:.2%} on {count(result['rows'], 'training row')}{agreement}.",
        "# The first rule that holds decides. A gap is neither above nor below a number.",
    )
