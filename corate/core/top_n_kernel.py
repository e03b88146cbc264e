"""The compiled loop that cuts each user's candidates to a list, and fills what is missing."""

import numpy as np

from corate.core.compiled import kernel
from corate.core.packing import INDEX, Array
from corate.core.popular import EVERYTHING

Lists = tuple[Array, Array]  # indptr and values


@kernel
def choose(
    candidates: Lists,
    seen: Lists,
    declared: Lists,
    capped: Lists,
    groups: Lists,
    order: Array,
    last_resort: Array,
    n: int,
    cap: int,
    fill: bool,
) -> tuple[Array, Array, Array, Array, Array]:
    """Which candidates to keep, and each list's length.
    Then the user's position, the item and the group of each filled row.

    `last_resort` lists groups that hold every item between them.
    """
    candidate_indptr, candidate_items = candidates
    seen_indptr, seen_items = seen
    declared_indptr, declared_groups = declared
    capped_indptr, capped_groups = capped
    group_indptr, places = groups
    user_count = len(candidate_indptr) - 1
    kept, lengths = np.zeros(len(candidate_items), np.bool_), np.zeros(user_count, np.int64)
    filled, filled_count = np.empty((3, user_count * n * fill), INDEX), 0
    barred = np.full(len(capped_indptr) - 1, -1, np.int64)  # holds the barring user's position
    counts, heads = np.zeros(len(group_indptr), np.int64), np.zeros(len(group_indptr), np.int64)
    listed, everything = np.empty(n, INDEX), np.full(1, EVERYTHING, INDEX)

    def fits(user: int, item: int) -> bool:
        room = barred[item] != user
        for entry in range(capped_indptr[item], capped_indptr[item + 1]):
            room &= counts[capped_groups[entry]] < cap
        return room

    def add(user: int, item: int) -> None:
        listed[lengths[user]], barred[item] = item, user
        lengths[user] += 1
        for entry in range(capped_indptr[item], capped_indptr[item + 1]):
            counts[capped_groups[entry]] += 1

    for user in range(user_count):
        for entry in range(candidate_indptr[user], candidate_indptr[user + 1]):
            if lengths[user] < n and fits(user, candidate_items[entry]):
                add(user, candidate_items[entry])
                kept[entry] = True

        for step in range(3 if fill else 0):
            if lengths[user] == n:
                break
            reach = len(order)
            if step == 0:
                for entry in range(seen_indptr[user], seen_indptr[user + 1]):
                    barred[seen_items[entry]] = user
                chosen = declared_groups[declared_indptr[user] : declared_indptr[user + 1]]
            elif step == 1:
                # Further down, it is quicker to pass over full categories as a whole.
                chosen, reach = everything, min(reach, 50 * n)
            else:
                chosen = last_resort
            for group in chosen:
                heads[group] = group_indptr[group]
            while lengths[user] < n:
                best, best_group = reach, -1
                for group in chosen:
                    while counts[group] < cap and heads[group] < group_indptr[group + 1]:
                        place = places[heads[group]]
                        if place >= best:
                            break
                        if fits(user, order[place]):
                            best, best_group = place, group
                            break
                        heads[group] += 1
                if best_group < 0:
                    break
                add(user, order[best])
                filled[0, filled_count], filled[1, filled_count] = user, order[best]
                filled[2, filled_count] = best_group if step == 0 else EVERYTHING
                filled_count += 1

        for item in listed[: lengths[user]]:
            for entry in range(capped_indptr[item], capped_indptr[item + 1]):
                counts[capped_groups[entry]] = 0
    filled = filled[:, :filled_count]
    return kept, lengths, filled[0], filled[1], filled[2]
