"""The mixed network's fitted constants. `benchmarks/tables.py --worth` shows what each is worth."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Settings:
    """Evidence and gains are in units of the noise, like a χ²."""

    # Held-out rows
    bagged_rows: int = 10_000  # A table of fewer rows has several bags.
    patience: int = 2  # Steps without progress that end a search, plus a sixth of those so far.
    least_progress: float = 1e-4  # Of the loss, in a step.
    trust: float = 15.0  # How hard the blend is drawn towards equal shares.

    # Columns and curves
    rows_per_knot: int = 10
    rank_share: float = 0.5  # Of a number's place; the rest follows its value.
    sweeps: int = 4
    curve_step: float = 0.6
    jump_evidence: float = 10.0

    # Rules
    rule_offset: float = 0.35  # The share of the curves that the trees start from.
    trees: int = 448
    leaves: int = 32
    tree_rate: float = 0.3
    warming_trees: int = 120  # Over which the rate rises to its full value.
    rows_per_bin: int = 40
    ridge: float = 0.7
    least_gain: float = 2.2
    level_cost: float = 0.6
    softness: float = 0.3
    noise: float = 0.5
    more_trees: float = 1.25  # Grown on all rows, for each that the search found useful.

    # Prototypes. Their number and the epochs are those of 10,000 rows, and follow the rows' square root.
    unit_offset: float = 0.55
    units: int = 110
    epochs: int = 25
    unit_rate: float = 0.02
    decay: float = 0.5
    dropout: float = 0.15
    sharpness: float = 2.2  # At the start, how far a usual unit's stimulus is below the nearest one's.
    relevance: float = 0.7  # The power of a curve's strength in the starting metric.
    more_epochs: float = 0.25


USUAL = Settings()


def recipes(tune: bool) -> list[Settings]:
    """What is trained and blended. Tuning takes slower and larger learners, of three tempers."""
    if not tune:
        return [USUAL]
    slow = replace(USUAL, bagged_rows=30_000, patience=4, least_progress=3e-5, trees=1200, tree_rate=0.12)
    return [
        replace(slow, units=160),
        replace(slow, rule_offset=0, leaves=64, least_gain=1.5, unit_offset=0.2, dropout=0.03, epochs=50, sharpness=4),
        replace(slow, rule_offset=0.9, leaves=12, softness=1.5, unit_offset=0.9, dropout=0.4, unit_rate=0.01),
    ]
