"""Every fitted constant of the mixed network. `benchmarks/tables.py --worth` shows what each is worth."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    # Held-out rows
    bagged_rows: int = 20_000
    most_bags: int = 5
    least_progress: float = 1e-4
    leeway: float = 0.0
    trust: float = 10.0
    # Columns
    rows_per_knot: int = 16
    rows_per_bin: int = 60
    rank_share: float = 0.5
    many_levels: int = 12
    # Curves
    sweeps: int = 8
    curve_step: float = 0.6
    jump_evidence: float = 10.0
    line_evidence: float = 2.0
    caution: float = 1.0
    # Rules
    rule_offset: float = 1.0
    trees: int = 600
    leaves: int = 16
    tree_rate: float = 0.2
    ridge: float = 3.0
    shrink: float = 0.0
    least_mass: float = 1.0
    least_gain: float = 4.0
    level_cost: float = 0.6
    softness: float = 1.0
    noise: float = 0.5
    row_share: float = 0.5
    column_share: float = 0.7
    # Prototypes
    unit_offset: float = 0.5
    units: float = 1.0
    epochs: float = 1.0
    batch: int = 64
    unit_rate: float = 1.0
    centre_rate: float = 0.02
    scale_rate: float = 0.04
    cost_rate: float = 0.02
    vote_rate: float = 0.03
    metric_rate: float = 0.03
    vote_decay: float = 0.3
    cost_decay: float = 0.3
    scale_decay: float = 0.1
    dropout: float = 0.15
    jitter: float = 0.0
    sharpness: float = 2.0
    relevance: float = 0.5
    supervision: float = 0.5
    floor: float = 0.0
    averaging: float = 20.0
