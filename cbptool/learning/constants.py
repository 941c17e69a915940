"""The numbers behind training that were chosen and not derived. benchmarks/constants.py varies them."""

# Early stopping
FOLDS = 6
"""A network holds out one of so many folds; of a large table, no more than JUDGING_ROWS."""
JUDGING_ROWS = 2500
CHECKED_SHARE = 0.7
"""Of the schedule. The rest finishes the best state on all rows."""
AVERAGING = 4.0
"""The parameters that are judged are averaged over about one in so many of the rounds so far."""
PATIENCE = 1.5
LEAST_WAIT = 0.05
"""A run may stop at this many times its best epoch, plus this share of its schedule."""
TOLERATED_LOSS = 0.5
SPHERES_TOLERATED_LOSS = 2.0
"""The last state is finished rather than the best, unless it is worse by so many standard errors."""

# Elliptical units, for tables
DENSE_COLUMNS = 200
MEMBERS = 5
MEMBER_UNITS = 12
EPOCHS = 60
STEPS = 2000
WIDTH = 1.6
SCATTER = 2.5
VARIED = 0
CAP = 0.1
TEMPERING = 0.5
NEAR = 0.4
SMOOTH = 0.0
VOTE = 0.1
DROPOUT = 0.1
NUMBER_DROPOUT = 0.0
JITTER = 1.0
CENTRE_RATE = 0.02
SCALE_RATE = 0.04
RATE = 0.03
OUTPUT_DECAY = 2.0
SCALE_DECAY = 0.1
METRIC_DECAY = 1.0
EXTENT_DECAY = 1.0
