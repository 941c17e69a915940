"""The numbers behind training that were chosen and not derived. benchmarks/constants.py varies them.

A pair has the value for data with fine structure, and that for smooth, noisy data.
"""

# Early stopping
FOLDS = 6
JUDGING_ROWS = 2500
"""A network holds out one of so many folds, but of a large table no more than these rows."""
SMALL_ROWS = 600
"""Below these, held-out rows only say whether there is a signal. If so, spheres learn it from all rows."""
RARE_ROWS = 50
RARE_SHARE = 0.01
"""A class below both has too few held-out rows to be judged by, so spheres then learn on a fixed schedule."""
CHECKED_SHARE = 0.7
"""Of the schedule. The rest finishes the best state on all rows."""
AVERAGING = 4.0
"""The parameters that are judged are averaged over about one in so many of the rounds so far."""
PATIENCE = 1.5
LEAST_WAIT = 0.2
"""A run may stop at this many times its best epoch, but not before this share of its schedule."""
TEMPERING = 0.5
"""The power of the held-out rows' temperature that the finished network gets."""

# Size and shape
UNITS = (7.0, 4.0)
"""Times the square root of the rows."""
NEAR = 0.4
"""Measurements keep spheres if a row's nearest neighbour makes under this share of the mistakes of chance."""
DENSE_COLUMNS = 200
"""So many columns of numbers count as measurements, whatever else the table has."""
LARGE_ROWS = 60_000
LARGE_POWER = 0.65
"""Above so many rows, the epochs fall by this power of the rows."""
REVISITED_ROWS = (1000.0, 3000.0)
"""An epoch visits about so many rows at least, however sure the network is of them."""

# Elliptical units
MEMBERS = 5
MEMBER_UNITS = 12
NUMBER_MEMBER_UNITS = 40
"""The most groups that learn apart, and the fewest units of each."""
EPOCHS = 60
STEPS = 2000
NUMBER_STEPS = 6000
"""The schedule is the longer of these epochs and these steps."""
LARGE_EPOCHS = 25
"""The most at LARGE_ROWS."""
TOLERANCE = 0.5
"""Held-out loss may be so many standard errors above its best, and the run still goes on from where it is."""
WIDTH = 1.8
SCATTER = 2.5
"""The deviation of the starting scales' logarithms."""
DROPOUT = 0.1
JITTER = 0.18
"""At up to 300 rows. It falls with their square root."""
CENTRE_RATE = 0.02
SCALE_RATE = 0.04
RATE = 0.03
NUMBER_PACE = 2.0
"""A factor on those rates but the centres', for a number."""
OUTPUT_DECAY = 2.0
EXTENT_DECAY = 4.0
SCALE_DECAY = 0.1
METRIC_DECAY = 2.0
"""Each decay is on the summed loss, so it fades as the rows grow. For a number it is times the held-out variance."""

# Spherical units
SPHERE_EPOCHS = (150.0, 40.0)
SPHERE_STEPS = (1000.0, 500.0)
SPHERE_LARGE_EPOCHS = 45
"""The most at LARGE_ROWS."""
SPHERE_TOLERANCE = 2.0
SPHERE_LENIENCY = 0.1
"""Added to a probability before its loss is judged, so that a few sure mistakes do not end a run that still gains."""
SPHERE_WIDTH = (1.0, 1.8)
BREADTH_POWER = 0.2
"""With more columns, units start narrower and get more jitter, by this power of the columns."""
SPHERE_JITTER = (0.12, 0.18)
SPHERE_DROPOUT = (0.07, 0.45)
SPHERE_SMOOTHING = (0.002, 0.015)
SPHERE_CENTRE_RATE = 0.007
SPHERE_GAIN_RATE = 0.025
SPHERE_EXTENT_RATE = 0.007
SPHERE_OUTPUT_RATE = (0.04, 0.02)
SPHERE_METRIC_RATE = (0.03, 0.022)
PACE_POWER = 0.44
"""The rates grow by this power of the rows, up to 2.5 times, and fall by it again above LARGE_ROWS."""
SPHERE_OUTPUT_DECAY = 0.03
SPHERE_METRIC_DECAY = (0.2, 6.0)

# FSM networks
NODES = (0.6, 0.12)
"""Times the square root of the rows."""
FSM_EPOCHS = 12
MOVING_RATE = 0.6
WIDENING_RATE = 0.02
