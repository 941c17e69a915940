"""The tally that suits a target."""

from cbptool.learning.target import Classes, Target
from cbptool.metrics.classes import ClassTally
from cbptool.metrics.numbers import NumberTally

Tally = ClassTally | NumberTally
"""`add(truth, said, probabilities)` takes a block of rows, and `result()` gives the figures of all so far."""


def tally_for(target: Target) -> Tally:
    return ClassTally(target) if isinstance(target, Classes) else NumberTally(target)
