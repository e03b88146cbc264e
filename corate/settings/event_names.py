"""The usual names of events, and their weights."""

import re


def _names(plain: str, google_analytics: str = "", segment: str = "") -> list[str]:
    return f"{plain} {google_analytics} {segment}".split()


_LOOKS = _names(
    "view viewed click clicked play played rate rated review reviewed",
    "view_item select_item",
    "product_viewed product_clicked product_shared product_reviewed",
)
CARTS = _names("cart addtocart", "add_to_cart", "product_added")
_INTENTS = _names(
    "wishlist checkout",
    "add_to_wishlist begin_checkout",
    "product_added_to_wishlist wishlist_product_added_to_cart checkout_started",
)
PURCHASES = _names("buy bought purchase purchased order ordered transaction", "", "order_completed")
REFUNDS = _names(
    "refund refunded return returned cancel cancelled canceled",
    segment="order_refunded order_cancelled",
)
REMOVALS = _names(
    "removefromcart", "remove_from_cart", "product_removed product_removed_from_wishlist"
)
# These list items that the shop chose to show, or that an earlier event has counted.
_WEIGHTLESS = _names(
    "impression",
    "page_view view_item_list view_promotion select_promotion view_cart add_shipping_info "
    "add_payment_info",
    "product_list_viewed product_list_filtered promotion_viewed promotion_clicked cart_viewed "
    "cart_shared checkout_step_viewed checkout_step_completed payment_info_entered order_updated",
)
DEFAULT_WEIGHTS = (
    dict.fromkeys(_LOOKS, 1.0)
    | dict.fromkeys(CARTS + _INTENTS, 1.5)
    | dict.fromkeys(PURCHASES, 2.0)
    | dict.fromkeys(_WEIGHTLESS, 0.0)
)


def event_key(kind: str) -> str:
    """`Product Viewed` and `product_viewed` are one kind."""
    return re.sub(r"[ -]", "_", kind.strip().lower())
