"""A world's discount, which the user may give, leave to its default, or have estimated."""

from typing import Literal, TypeAlias

from trodden._core.errors import check_number

Discount: TypeAlias = float | Literal["estimate"] | None
# A world whose discount is to be estimated has its default meanwhile. "unknown" is estimated where
# that is possible, and "estimate" insists on a method that can try.
DiscountSource: TypeAlias = Literal["given", "default", "unknown", "estimate"]

DEFAULT_DISCOUNT = 0.99


def read_discount(discount: Discount, *, finite: bool) -> tuple[float, DiscountSource]:
    """Episodes that are `finite`, by a horizon or a destination, need no discounting."""
    default = 1.0 if finite else DEFAULT_DISCOUNT
    if discount is None:
        return default, "default" if finite else "unknown"
    if discount == "estimate":
        return default, "estimate"
    return check_number("discount", discount, 0, 1), "given"
