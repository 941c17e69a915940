"""Numbers as a sentence about a column has them."""


def amount(value: float, digits: int = 4) -> str:
    """To so many digits, or to all digits before the point."""
    return f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e15 else f"{value + 0.0:,.{digits}g}"


def amounts(first: float, second: float) -> tuple[str, str]:
    """With the digits that it takes to tell them apart."""
    digits = next((digits for digits in range(4, 13) if amount(first, digits) != amount(second, digits)), 4)
    return amount(first, digits), amount(second, digits)


def share(value: float) -> str:
    """In whole percent, except near the ends, where a tenth tells some rows from none."""
    return f"{value:.1%}" if 0 < min(value, 1 - value) < 0.02 else f"{value:.0%}"


def then_and_now(then: float, now: float) -> str:
    return f"{share(then)} of rows then, {share(now)} now"
