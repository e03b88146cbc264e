"""The method of docs/methods.md, written plainly and slowly, with none of the product's code."""

import math
from collections import defaultdict
from fractions import Fraction

import numpy as np


def merged(rows):
    """{user: {item: rating}} from (user, item, rating, time) rows."""
    groups = defaultdict(list)
    for user, item, rating, time in rows:
        groups[user, item].append((time, rating))
    table = defaultdict(dict)
    for (user, item), group in groups.items():
        latest = [Fraction(rating) for time, rating in group if time == max(group)[0]]
        table[user][item] = float(sum(latest) / len(latest))
    return dict(table)


def summed(rows):
    """The same from events, whose values add up."""
    table = defaultdict(lambda: defaultdict(float))
    for user, item, value, _ in rows:
        table[user][item] += value
    return {user: dict(own) for user, own in table.items()}


def event_preferences(totals):
    values = sorted(total for row in totals.values() for total in row.values())
    typical, (second, top) = math.exp(np.mean(np.log(values))), values[-2:]
    if len(values) >= 8 and top - second > (second - values[1] or second):
        top = second  # a stray
    unit = min(math.log1p(top / typical), 2 * math.log(2))
    return mapped(totals, lambda u, i, total: math.log1p(min(total, top) / typical) / unit)


def swapped(table):
    other = defaultdict(dict)
    for row, entries in table.items():
        for column, value in entries.items():
            other[column][row] = value
    return dict(other)


def mapped(table, function):
    return {a: {b: function(a, b, v) for b, v in row.items()} for a, row in table.items()}


def preference(place):
    return place**2 if place > 0.4000001 else 0.0


def shared_cosine(x, y):
    norms = math.hypot(*x) * math.hypot(*y)
    return float(x @ y) / norms if min(math.hypot(*x), math.hypot(*y)) > 1e-9 else 0.0


def g_statistic(both, x, y, total):
    cells = [(both, x, y), (x - both, x, total - y), (y - both, total - x, y)]
    cells.append((total - x - y + both, total - x, total - y))
    return 2 * sum(n * math.log(n * total / (a * b)) for n, a, b in cells if n)


def similarity(measure, a, b, shrinkage, columns, shared=None):
    shared = sorted(a.keys() & b.keys()) if shared is None else shared
    n, x, y = len(shared), np.array([a[c] for c in shared]), np.array([b[c] for c in shared])
    if measure == "cosine":
        norms = math.hypot(*a.values()) * math.hypot(*b.values())
        return float(x @ y) / (norms + shrinkage) if norms else 0.0
    if measure == "jaccard":
        return n / (len(a) + len(b) - n + shrinkage)
    if measure == "pearson_baseline":
        return shared_cosine(x, y) * (n - 1) / (n - 1 + shrinkage) if n > 1 else 0.0
    if measure == "log_likelihood":
        likelier = n * columns > len(a) * len(b)
        value = 1 - 1 / (1 + g_statistic(n, len(a), len(b), columns)) if likelier else 0.0
    else:
        value = {
            "pearson": lambda: shared_cosine(x - x.mean(), y - y.mean()),
            "euclidean": lambda: 1 / (1 + math.dist(x, y)),
            "msd": lambda: 1 / (1 + ((x - y) ** 2).mean()),
            "adjusted_cosine": lambda: shared_cosine(x, y),
        }[measure]()
    return value * n / (n + shrinkage)


def best(scored, count):
    """The highest (id, score) pairs, with ties to the first id."""
    return sorted(scored, key=lambda pair: (-round(pair[1] + 1.3e-11, 9), pair[0]))[:count]


def nearest(table, measure, k, shrinkage=0, min_overlap=1, cap=0):
    raters = {column: len(rows) for column, rows in swapped(table).items()}
    draws = {b: place * 0.6180339887498949 % 1 for place, b in enumerate(sorted(table))}

    def ranked(a, others, count, cap):
        scored = []
        for b in others:
            shared = sorted(table[a].keys() & table[b].keys())
            shared = [c for c in shared if not cap or draws[b] * raters[c] < cap]
            if b != a and len(shared) >= min_overlap:
                scored.append(
                    (b, similarity(measure, table[a], table[b], shrinkage, len(raters), shared))
                )
        return best([pair for pair in scored if pair[1] > 1e-9], count)

    return {a: ranked(a, dict(ranked(a, table, 2 * k, cap)), k, 0) for a in table}


def biases(table, chosen):
    """The global mean, and the users' and items' biases."""
    mean = np.mean([r for row in table.values() for r in row.values()])

    def fitted(table, others, damping):
        return {
            a: sum(r - mean - others.get(b, 0) for b, r in row.items()) / (len(row) + damping)
            for a, row in table.items()
        }

    user_bias = {}
    for _ in range(chosen.bias_passes):
        item_bias = fitted(swapped(table), user_bias, chosen.item_bias_damping)
        user_bias = fitted(table, item_bias, chosen.user_bias_damping)
    return mean, user_bias, item_bias


def ridge(row, others, penalty, relative, steps):
    """The ridge solution within the Krylov space that `steps` conjugate gradient steps span."""
    columns = sorted(set(row).union(*others))
    design = np.array([[other.get(c, 0.0) for c in columns] for other in others])
    system = design @ design.T + np.diag(penalty + relative * (design**2).sum(axis=1))
    target = design @ np.array([row.get(c, 0.0) for c in columns])
    basis, vector = np.empty((len(others), 0)), target
    for _ in range(min(steps, len(others))):
        vector = vector / np.diag(system)
        size = np.linalg.norm(vector)
        for _ in range(2):
            vector = vector - basis @ (basis.T @ vector)
        if np.linalg.norm(vector) <= 1e-12 * size:
            break
        basis = np.column_stack([basis, vector / np.linalg.norm(vector)])
        vector = system @ basis[:, -1]
    return basis @ np.linalg.solve(basis.T @ system @ basis, basis.T @ target)


class Model:
    def __init__(self, rows, settings, events=False):
        self.settings, self.ratings = settings, summed(rows) if events else merged(rows)
        self.low, self.high = settings.input.scale
        self.by_user, chosen = settings.method == "user", settings.neighbours
        self.mean, self.user_bias, self.item_bias = biases(self.ratings, settings.prediction)
        bottom, top = min(self.low, 0), self.high
        liking = mapped(self.ratings, lambda u, i, r: preference((r - bottom) / (top - bottom)))
        self.popularity = self.popularities(
            rows, mapped(liking, lambda *_: 1) if events else liking
        )
        liking = event_preferences(self.ratings) if events else liking
        values = liking if events or chosen.compared_values == "preferences" else self.ratings
        compared = values
        if chosen.measure == "adjusted_cosine":
            compared = mapped(values, lambda u, i, r: r - np.mean([*values[u].values()]))
        if chosen.measure == "pearson_baseline":
            mean, of_user, of_item = biases(values, settings.prediction)
            compared = mapped(values, lambda u, i, r: r - mean - of_user[u] - of_item[i])
        turn = (lambda table: table) if self.by_user else swapped
        self.rows, self.liking = turn(self.ratings), turn(liking)
        self.neighbours = nearest(
            turn(compared),
            chosen.measure,
            chosen.k,
            chosen.shrinkage,
            chosen.min_overlap,
            chosen.max_raters,
        )
        self.weights = {a: [s for _, s in near] for a, near in self.neighbours.items()}
        relative = chosen.relative_regularisation
        if relative is None:
            density = sum(map(len, liking.values())) / len(liking) / len(swapped(liking))
            relative = max(1, 10 * density * self.by_user)
        for a, near in self.neighbours.items():
            if near and chosen.weights == "learned":
                others = [self.liking[b] for b, _ in near]
                self.weights[a] = ridge(
                    self.liking[a],
                    others,
                    chosen.regularisation,
                    relative,
                    chosen.solver_steps,
                )

    def popularities(self, rows, weights):
        now, latest = max(row[3] for row in rows), {}
        for user, item, _, time in sorted(rows, key=lambda row: row[3]):
            latest[user, item] = time
        half_life, totals = self.settings.popular.half_life_days * 86_400, defaultdict(float)
        for (user, item), time in latest.items():
            totals[item] += weights[user][item] * (0.5 ** ((now - time) / half_life) + 0.05)
        return {item: total / (max(totals.values()) or 1) for item, total in totals.items()}

    def baseline(self, user, item):
        return self.mean + self.user_bias.get(user, 0) + self.item_bias.get(item, 0)

    def clip(self, rating):
        return min(max(rating, self.low), self.high)

    def score(self, user, item):
        """(affinity, predicted rating, support), or None where no neighbour speaks."""
        a, c = (user, item) if self.by_user else (item, user)
        links = zip(self.neighbours.get(a, []), self.weights.get(a, []), strict=True)
        terms = [(b, s, w) for (b, s), w in links if c in self.rows[b]]
        if not terms:
            return None
        formula, weight = self.settings.prediction.formula, sum(s for _, s, _ in terms)
        if formula == "baseline":
            base = (
                (lambda b: self.baseline(b, c)) if self.by_user else (lambda b: self.baseline(c, b))
            )
            total = sum(s * (self.rows[b][c] - base(b)) for b, s, _ in terms)
            rating = base(a) + total / (self.settings.prediction.damping + weight)
        else:
            shift = (lambda b: self.offset(a, b)) if formula == "offset" else (lambda b: 0)
            rating = sum(s * (self.rows[b][c] + shift(b)) for b, s, _ in terms) / weight
        return sum(w * self.liking[b][c] for b, _, w in terms), self.clip(rating), len(terms)

    def offset(self, a, b):
        own, other = self.rows[a], self.rows[b]
        return np.mean([own[c] - other[c] for c in own.keys() & other.keys()])

    def lists(self, blocked_items=(), blocked_pairs=()):
        """Rows of (user, item, score, predicted rating, support)."""
        chosen, by_item, rows = self.settings.recommend, swapped(self.ratings), []
        for user in sorted(self.ratings):
            barred = [] if self.settings.rules.offer_seen else [*self.ratings[user]]
            barred += [*blocked_items, *(item for owner, item in blocked_pairs if owner == user)]
            scores = {item: self.score(user, item) for item in by_item if item not in barred}
            scores = {item: score for item, score in scores.items() if score}
            if chosen.rank_by == "rating":
                scored = [(item, score[1]) for item, score in scores.items()]
            else:
                boost = {item: len(by_item[item]) ** chosen.popularity_exponent for item in scores}
                scored = [(item, score[0] * boost[item]) for item, score in scores.items()]
                scored = [pair for pair in scored if pair[1] > 5e-10]
            own = [(user, i, value, *scores[i][1:]) for i, value in best(scored, chosen.n)]
            barred += [row[1] for row in own]
            rest = [
                pair for pair in self.popularity.items() if chosen.fill and pair[0] not in barred
            ]
            least = self.low if chosen.rank_by == "rating" else 0
            for item, _ in best(rest, chosen.n - len(own)):
                own.append((user, item, least, self.clip(self.baseline(user, item)), 0))
            rows += own
        return rows
