"""Why the ranker listed an item: the largest terms of its score.

A signal's term is what it adds to the logit, against having none of it. The item's own features
count against the mean of the user's candidates. A term that comes through the user's own items is
divided among those that gave most to its signals.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from corate.core.candidates import CONTENT, NEIGHBOURS, POPULAR, UNUSED, Candidates, Kind
from corate.core.compiled import kernel, unsigned
from corate.core.entries import find_keys, indptr_in, pair_keys
from corate.core.links import Link
from corate.core.packing import INDEX, Array
from corate.core.retrieval import LANE_MASKS, LinkIndex
from corate.core.scores import REASONS
from corate.core.scoring import offer_reason
from corate.core.signals import LANES, Evidence, LaneRows, Signal

KIND_OF = {
    **dict.fromkeys([Signal.ITEM, Signal.SIMILAR, Signal.RECENT], Kind.ITEM),
    **dict.fromkeys([Signal.TWO_HOP, Signal.SIMILAR_LATEST], Kind.ITEM),
    **dict.fromkeys([Signal.NEXT, Signal.NEXT_LATEST], Kind.FOLLOWS),
    **dict.fromkeys([Signal.AGAIN, Signal.AGAIN_LATELY, Signal.AGAIN_LATEST], Kind.AGAIN),
    Signal.REPEAT_RATE: Kind.AGAIN,
    Signal.USER: Kind.SIMILAR_USERS,
    Signal.CONTENT: Kind.ATTRIBUTE,
}
_OWN_ITEMS = {Kind.ITEM: 2, Kind.FOLLOWS: 1}  # how many are named
_LEAST_SHARE = 0.1  # of the largest term, for another to be worth saying
_FOLLOWS = int(Link.FOLLOWS)


@dataclass(frozen=True)
class Listed:
    """Pairs, by user and then from best to worst."""

    users: Array
    items: Array
    scores: Array
    signals: Array
    terms: Array  # a column for each `Kind`


def explained(
    listed: Listed, evidence: Evidence, own: LaneRows, links: LinkIndex, marks: Array
) -> Candidates:
    """`marks` is scratch space: a zero for each item."""
    size, indptr = len(listed.users), indptr_in(evidence.ids, listed.users)
    support = np.zeros(size, INDEX)
    because, parts = np.zeros((2, size, REASONS), INDEX), np.zeros((2, size, REASONS))
    pairs = indptr, listed.items, listed.signals
    _trace(pairs, own, links, LANE_MASKS, marks, support, because, parts)

    terms = listed.terms.clip(min=0)
    columns: list[tuple[Kind, Array | int, Array]] = []
    for at, (kind, count) in enumerate(_OWN_ITEMS.items()):
        shares = parts[at, :, :count] / parts[at, :, :count].sum(axis=1, keepdims=True).clip(1e-30)
        columns += [(kind, because[at, :, n], terms[:, kind] * shares[:, n]) for n in range(count)]
    by_user, by_content = (
        _of_pairs(each, listed) for each in (evidence.by_user, evidence.by_content)
    )
    columns.append((Kind.ATTRIBUTE, by_content.values[:, 0], terms[:, Kind.ATTRIBUTE]))
    columns += [(kind, 0, terms[:, kind]) for kind in (Kind.SIMILAR_USERS, Kind.TRENDING)]
    # An item that the user only looked at, or bought once, is its own reason.
    regular, again = _bought_repeatedly(listed, evidence), terms[:, Kind.AGAIN]
    columns += [(Kind.AGAIN, 0, again * regular), (Kind.ITEM, listed.items, again * ~regular)]
    # With no term above the rest, an item is there because it is popular.
    columns.append((Kind.POPULAR, 0, terms[:, Kind.POPULAR].clip(min=1e-12)))

    weights = np.column_stack([weight for _, _, weight in columns])
    order = np.argsort(-weights, axis=1, kind="stable")[:, :REASONS]
    values = np.column_stack([np.broadcast_to(INDEX(value), size) for _, value, _ in columns])
    values, weights = (np.take_along_axis(each, order, axis=1) for each in (values, weights))
    kinds = np.array([kind for kind, _, _ in columns], np.uint8)[order]
    kinds[weights < _LEAST_SHARE * weights[:, :1]] = UNUSED
    weights = np.where(kinds == Kind.SIMILAR_USERS, by_user.weights[:, :1], weights.round(6))

    content = listed.signals[:, Signal.CONTENT] > 0
    personal = (listed.signals > 0).sum(axis=1) > content
    leading = terms[:, Kind.ATTRIBUTE] >= terms[:, list({*KIND_OF.values()})].max(axis=1)
    source = np.select([content & (leading | ~personal), personal], [CONTENT, NEIGHBOURS], POPULAR)
    figures = listed.scores, by_user.predicted, support + by_user.support, source.astype(np.uint8)
    return Candidates(listed.users, listed.items, *figures, kinds, values, weights)


def _bought_repeatedly(listed: Listed, evidence: Evidence) -> Array:
    if not (visits := evidence.visits) or not listed.terms[:, Kind.AGAIN].any():
        return np.zeros(len(listed.items), bool)
    keys = np.sort(pair_keys(visits.per_entry(visits.ids), visits.indices)[visits.sales])
    return np.isin(pair_keys(listed.users, listed.items), keys[1:][keys[1:] == keys[:-1]])


def _of_pairs(found: Candidates, listed: Listed) -> Candidates:
    """An entry for each listed pair: a blank one where `found` has none."""
    if not len(found.user):
        return Candidates.blank(len(listed.users), found.kinds.shape[1])
    blank = Candidates.blank(1, found.kinds.shape[1])
    keys, wanted = pair_keys(found.user, found.item), pair_keys(listed.users, listed.items)
    order = np.append(np.argsort(keys), len(keys))
    known, places = find_keys(keys[order[:-1]], wanted)
    return Candidates.joined([found, blank]).take(np.where(known, order[places], len(keys)))


@kernel
def _trace(
    pairs: tuple,
    own: LaneRows,
    links: LinkIndex,
    masks: Array,
    marks: Array,
    support: Array,
    because: Array,
    parts: Array,
) -> None:
    """For each pair, count the user's items that link to it, and keep those with the largest
    shares of its signals: in `because[0]` by neighbours, and in `because[1]` by what follows."""
    indptr, items, signals = pairs
    rows, targets, strengths = links
    for user in range(len(indptr) - 1):
        first, count = np.int64(indptr[user]), np.int64(indptr[user + 1]) - indptr[user]
        for place in range(count):
            marks[items[first + place]] = place + 1
        shares, met = np.zeros((count, 2)), np.empty(len(masks) * count, np.int64)
        for entry in range(own.indptr[user], own.indptr[user + 1]):
            source, hits = own.items[entry], 0
            for kind in range(len(masks) if own.values[entry, 0] > 0 else 0):
                for link in range(unsigned(rows[source, kind, 0]), unsigned(rows[source, kind, 1])):
                    if marks[targets[link]]:
                        place = met[hits] = marks[targets[link]] - 1
                        hits += 1
                        for lane in range(LANES):
                            whole = signals[first + place, lane]
                            if masks[kind, lane] and whole > 0:
                                part = strengths[link] * own.values[entry, lane] / whole
                                shares[place, int(kind == _FOLLOWS)] += part
            for place in met[:hits]:
                support[first + place] += shares[place, 0] != 0 or shares[place, 1] != 0
                for way in range(2):
                    offer_reason(
                        because[way], parts[way], first + place, source, shares[place, way]
                    )
                    shares[place, way] = 0.0
        for place in range(count):
            marks[items[first + place]] = 0
