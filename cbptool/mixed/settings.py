"""Every fitted constant of the mixed network. `benchmarks/tables.py --worth` shows what each is worth."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Settings:
    # Held-out rows
    bagged_rows: int = 10_000
    most_bags: int = 5
    patience: int = 3
    least_progress: float = 1e-4
    trust: float = 10.0
    boldness: float = 1.0
    # Columns
    rows_per_knot: int = 8
    rows_per_bin: int = 40
    rank_share: float = 0.65
    many_levels: int = 31
    common_share: float = 0.01
    common_rows: int = 30
    # Curves
    sweeps: int = 4
    curve_step: float = 0.6
    jump_evidence: float = 10.0
    line_evidence: float = 2.0
    caution: float = 1.0
    # Rules
    rule_offset: float = 0.35
    trees: int = 448
    more_trees: float = 1.25
    reused_trees: float = 0.5
    leaves: int = 32
    tree_rate: float = 0.3
    first_rate: float = 0.4
    warming_trees: float = 200
    ridge: float = 0.7
    least_mass: float = 0.2
    least_gain: float = 2.5
    level_cost: float = 0.6
    softness: float = 0.3
    noise: float = 0.5
    row_share: float = 0.8
    column_share: float = 0.85
    loyalty: float = 0.5
    # Prototypes
    unit_offset: float = 0.55
    units: float = 1.1
    class_power: float = 0.25
    bag_power: float = 0.3
    epochs: float = 25.0
    epoch_power: float = 0.4
    more_epochs: float = 0.2
    finishing_rate: float = 0.3
    plateau: float = 1.5
    batch: int = 80
    centre_rate: float = 0.02
    scale_rate: float = 0.05
    vote_rate: float = 0.04
    decay: float = 0.3
    dropout: float = 0.1
    jitter: float = 0.1
    number_noise: float = 0.2
    sharpness: float = 2.5
    relevance: float = 1.0
    supervision: float = 0.5
    averaging: float = 20.0


USUAL = Settings()


def recipes(tune: bool) -> list[Settings]:
    """What is trained and blended. Tuning tries slower and larger learners, of different tempers."""
    usual = USUAL
    if not tune:
        return [usual]
    slow = replace(
        usual, bagged_rows=3 * usual.bagged_rows, trees=2 * usual.trees, tree_rate=usual.tree_rate / 2, patience=5
    )
    return [
        replace(slow, units=1.5 * usual.units),
        replace(slow, rule_offset=0, leaves=2 * usual.leaves, unit_offset=0.2, dropout=0.02, epochs=2 * usual.epochs),
        replace(slow, rule_offset=1, leaves=8, softness=2, unit_offset=1, dropout=0.3, sharpness=1.5),
    ]
