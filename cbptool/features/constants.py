"""The numbers behind encoding and scaling that were chosen and not derived. benchmarks/constants.py varies them."""

# Odd values
STRAY_ROWS = 3
STRAY_SHARE = 0.002
"""Up to so many rows, or this share of them, may be strays in a column. More are a tail or a cluster."""
STRAY_REACH = 3.0
"""A stray lies this many times as far from the median as all the rest."""
SENTINEL_LEAP = 5.0
"""A recurring value stands for a gap if it lies this many ranges beyond all the rest."""

# Categories
FEW_LEVELS = 20
"""Up to so many levels, indicators are all that a column gets."""
INDICATORS = 40
INDICATOR_ROWS = 8
"""Of many levels, at most so many get an indicator, each with at least so many rows."""
INDICATOR_SHARE = 0.025
"""Beside a mean target, the indicator of a rarer level is mostly noise."""
PRIOR_ROWS = 10.0
"""A level's mean target is shrunk as if it had so many more rows of the overall mean."""
FOLDS = 10

# A column's spread
SHARED_UNIT_RATIO = 2.0
"""Columns share a unit if their ranges are within about this factor."""
LONG_TAIL = 30.0
"""They do not if ranges are so many times the usual distance from the median: then tails decide the ranges."""
HEAVY_KURTOSIS = 8.0
"""Without labels, only a column past this is ranked."""
RARE_CLASS = 0.033
"""A class below this share may live in a column's tail, so then the tails keep their room."""
CROOKED = 0.02
"""A column gets plain ranks once it correlates with its normal scores by this much less than 1."""

# Emphasis on the columns that tell
CHANCE_DEVIATIONS = 2.0
"""Relevance counts from this many standard deviations above what chance gives."""
EMPHASIS_POWER = 0.25
FAINT_RELEVANCE = 0.03
"""Emphasis is mild among the columns above this relevance, and steep below it."""
RELEVANCE_FLOOR = 0.003
COMPANY_FLOOR = 0.05
CLEAR_RELEVANCE = 0.4
"""The floor spares columns that tell only in company. It rises by so much, the less any one column is clear."""

# Choices made on held-out rows
NEIGHBOURS = 8
CLEAR_GAIN = 0.5
"""A change must gain this many standard errors."""
WHITENING_POWERS = (0.25, 0.5)
WHITENING_RIDGE = 0.03

# Smoothness
FINE_RATIO = 0.6
SMOOTH_RATIO = 1.1
"""Between these ratios of the nearest row's mistakes to the nearest class mean's, data goes from fine to smooth."""
