"""Fractions as people type them."""

from decimal import Decimal, InvalidOperation

from lava_reject.errors import InputError


def parse_fraction(name: str, value: object, whole: bool = False) -> float:
    """A fraction from `1%` or `0.01`: above 0, and below 1 unless `whole`. A bare 1 is refused
    where it could mean 1%.
    """
    text = str(value).strip()
    try:
        number = Decimal(text.removesuffix("%"))
        share = float(number / 100 if text.endswith("%") else number)
    except InvalidOperation:
        raise InputError(f"{name} must be typed like 1% or 0.01; got {text!r}.") from None
    if not (0 < share < 1 or (whole and share == 1)):
        hint = f" For a percentage, type {text}%." if 1 <= share < 100 and "%" not in text else ""
        top = "at most" if whole else "below"
        raise InputError(f"{name} must be above 0 and {top} 100%; got {text}.{hint}")
    return share
