"""Numbers as a sentence about a column has them."""


def amount(value: float) -> str:
    """To four digits, or to all digits before the point."""
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e15 else f"{value + 0.0:.4g}"


def share(value: float) -> str:
    """In whole percent, except near the ends, where a tenth tells some rows from none."""
    return f"{value:.1%}" if 0 < min(value, 1 - value) < 0.02 else f"{value:.0%}"


def then_and_now(then: float, now: float) -> str:
    return f"{share(then)} of rows then, {share(now)} now"
