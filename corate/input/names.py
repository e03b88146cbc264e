"""The usual names of columns."""

import re
from collections.abc import Collection, Sequence

from corate.errors import Unreadable, listed

_USERS = "user customer critic member visitor client reviewer buyer shopper reader account 用户"
_ITEMS = "item movie product film book article song track video game anime 商品 物品 电影"
_BASKETS = "basket order invoice transaction receipt session gasession usersession"
_TITLES = (
    "itemtitle producttitle movietitle booktitle itemname productname title "
    "itemdescription productdescription description"
)
_RECBOLE_TYPE = re.compile(r":(token|float)(_seq)?\s*$")


def _ids(nouns: str) -> str:
    return " ".join(noun + end for noun in nouns.split() for end in ("id", "no", "number", "code"))


# For each role, groups of names from the surest down. Two of one group in a file are ambiguous.
USUAL = {
    role: [set(group.split()) for group in groups]
    for role, groups in {
        "user": [
            "userid",
            f"{_ids(_USERS)} uid",
            _USERS,
            "email customeremail useremail",
            "username customername person householdid householdkey household",
            "name",
        ],
        "item": [
            "itemid",
            f"{_ids(_ITEMS)} iid sku isbn asin stockcode businessid",
            _ITEMS,
            "title itemname productname movietitle artistid artist",
        ],
        "rating": [
            "rating",
            "ratings bookrating userrating stars 评分",
            "reviewrating starrating customerrating reviewscore",
            "score preference",
        ],
        "time": [
            "timestamp",
            "datetime eventtime ratedat occurredat ts unixtime 时间",
            "eventtimestamp",
            "date eventdate orderdate purchasedate invoicedate 日期",
            "time createdat",
            "day dt",
            "ratedon ratingdate reviewdate",
            "transactiontimestamp",
            "transactiondate",
        ],
        "event": ["event eventtype", "eventname action behaviour behavior interaction"],
        "count": ["count plays playcount", "quantity qty listens"],
        "basket": [name for noun in _BASKETS.split() for name in (*_ids(noun).split(), noun)],
        "title": _TITLES.split(),
    }.items()
}
ORDER_IDS = set(_ids("order").split())
REVIEW_TEXTS = {"text", "review", "reviewtext", "reviewbody", "body", "comment"}


def untyped(name: str) -> str:
    """RecBole writes `user_id:token`."""
    return _RECBOLE_TYPE.sub("", name)


def plain(name: str) -> str:
    """A column's name without its case, padding and punctuation."""
    return re.sub(r"[\W_]+", "", untyped(name).casefold())


def usual_column(
    groups: Sequence[set[str]],
    names: Sequence[str],
    setting: str | None,
    taken: Collection[int] = (),
) -> int | None:
    """Of two columns that fit equally, `setting` has to choose. Without one, the first wins."""
    free = {at: plain(name) for at, name in enumerate(names) if at not in taken}
    for group in groups:
        matches = [at for at, name in free.items() if name in group]
        if len(matches) > 1 and setting:
            raise Unreadable(
                f"the columns {listed(names[at] for at in matches)} could each be meant. "
                f"Set input.{setting} to the name or the number of one."
            )
        if matches:
            return matches[0]
    return None
