"""How money and other figures are spelled for people, in commands and pages alike."""

from decimal import Decimal


def money(cents: int | None) -> str:
    return "" if cents is None else f"{Decimal(cents) / 100:,.2f}"


def figure(value: float | str | None) -> str:
    return "" if value is None else f"{float(value):,.12g}"


def price(value: float | None) -> str:
    """A price in whole money. A small one, as for a kWh, has four decimals."""
    return "" if value is None else f"{value:,.{4 if abs(value) < 10 else 2}f}"
