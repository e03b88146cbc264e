"""The compiled loops that sum item profiles for a user, and take a cosine apart."""

import numpy as np

from corate.core.compiled import kernel
from corate.core.measures import settle
from corate.core.packing import INDEX, Array
from corate.core.scores import REASONS
from corate.core.scoring import offer_reason

Csr = tuple[Array, Array, Array]  # indptr, columns, values


@kernel
def sum_profiles(
    rated: Csr, items: Csr, rarity: Array, shared: Array, most: int, room: int
) -> tuple[Array, Array, Array, int]:
    """Each user's unit profile of at most `most` features, and how many that left out in all.

    Features that are not `shared` by two items match nothing new, so they are left out first.
    """
    user_indptr, rows, preferences = rated
    item_indptr, item_features, item_values = items
    indptr = np.zeros(len(user_indptr), INDEX)
    features, values = np.empty(room, INDEX), np.empty(room)
    sums, met_by = np.zeros(len(rarity)), np.full(len(rarity), -1, np.int64)
    touched, size, dropped = np.empty(len(rarity), INDEX), 0, 0
    for user in range(len(user_indptr) - 1):
        met = 0
        for entry in range(user_indptr[user], user_indptr[user + 1]):
            for at in range(item_indptr[rows[entry]], item_indptr[rows[entry] + 1]):
                feature = item_features[at]
                if met_by[feature] != user:
                    met_by[feature], sums[feature], touched[met] = user, 0.0, feature
                    met += 1
                sums[feature] += preferences[entry] * item_values[at] * rarity[feature]

        own, strengths, met = np.sort(touched[:met]), np.empty(met), 0
        for feature in own:
            strength = settle(abs(sums[feature]))
            own[met], strengths[met] = feature, strength if shared[feature] else -1 / (1 + strength)
            met += strength > 0
        strengths = strengths[:met]
        least, ties = -np.inf, 0
        if met > most:
            least = np.sort(strengths)[met - most]
            ties, dropped = most - np.sum(strengths > least), dropped + met - most
        first, squares = size, 0.0
        for place in range(met):
            ties -= strengths[place] == least
            if strengths[place] > least or (strengths[place] == least and ties >= 0):
                features[size], values[size] = own[place], sums[own[place]]
                squares += values[size] ** 2
                size += 1
        for at in range(first, size):
            values[at] /= np.sqrt(squares)
        indptr[user + 1] = size
    return indptr, features[:size], values[:size], dropped


@kernel
def take_apart(
    users: Csr, items: Csr, user_rows: Array, item_rows: Array, attribute: Array
) -> tuple[Array, Array, Array]:
    """For pairs of unit rows, in the order of their users: the cosine, and the attributes with
    its largest terms, and those terms."""
    user_indptr, user_features, user_values = users
    item_indptr, item_features, item_values = items
    cosines = np.zeros(len(user_rows))
    named, terms = np.zeros((len(cosines), REASONS), INDEX), np.zeros((len(cosines), REASONS))
    own, held = np.zeros(len(attribute)), 0
    for pair in range(len(cosines)):
        if pair == 0 or user_rows[pair] != held:
            for at in range(user_indptr[held], user_indptr[held + 1]):
                own[user_features[at]] = 0.0
            held = user_rows[pair]
            for at in range(user_indptr[held], user_indptr[held + 1]):
                own[user_features[at]] = user_values[at]
        term, end = 0.0, np.int64(item_indptr[item_rows[pair] + 1])
        for at in range(np.int64(item_indptr[item_rows[pair]]), end):
            name = attribute[item_features[at]]
            term += own[item_features[at]] * item_values[at]
            if term == 0 or (at + 1 < end and attribute[item_features[at + 1]] == name):
                continue
            cosines[pair] += term
            offer_reason(named, terms, pair, name, settle(term))
            term = 0.0
    return cosines, named, terms
