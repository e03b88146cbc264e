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


def similarity(measure, a, b, shrinkage, columns):
    shared = sorted(a.keys() & b.keys())
    n, x, y = len(shared), np.array([a[c] for c in shared]), np.array([b[c] for c in shared])
    if measure == "cosine":
        norms = math.hypot(*a.values()) * math.hypot(*b.values())
        return float(x @ y) / (norms + shrinkage) if norms else 0.0
    if measure == "jaccard":
        return n / (len(a.keys() | b.keys()) + shrinkage)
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


def nearest(table, measure, k, shrinkage=0, min_overlap=1):
    columns = len(swapped(table))
    found = {}
    for a, row in table.items():
        others = [b for b in table if b != a and len(row.keys() & table[b].keys()) >= min_overlap]
        scored = [(b, similarity(measure, row, table[b], shrinkage, columns)) for b in others]
        found[a] = best([pair for pair in scored if pair[1] > 1e-9], k)
    return found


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
    def __init__(self, rows, settings):
        self.settings, self.ratings = settings, merged(rows)
        self.low, self.high = settings.input.scale
        self.by_user, chosen = settings.method == "user", settings.neighbours
        self.fit_biases()
        bottom = min(self.low, 0)
        liking = mapped(self.ratings, lambda u, i, r: preference((r - bottom) / (self.high - bottom)))
        compared = liking if chosen.compared_values == "preferences" else self.ratings
        if chosen.measure == "adjusted_cosine":
            compared = mapped(compared, lambda u, i, r: r - np.mean([*self.ratings[u].values()]))
        if chosen.measure == "pearson_baseline":
            compared = mapped(compared, lambda u, i, r: r - self.baseline(u, i))
        turn = (lambda table: table) if self.by_user else swapped
        self.rows, self.liking = turn(self.ratings), turn(liking)
        self.neighbours = nearest(
            turn(compared), chosen.measure, chosen.k, chosen.shrinkage, chosen.min_overlap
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

    def fit_biases(self):
        chosen, by_item = self.settings.prediction, swapped(self.ratings)
        self.mean = np.mean([r for row in self.ratings.values() for r in row.values()])

        def fitted(table, others, damping):
            return {
                a: sum(r - self.mean - others.get(b, 0) for b, r in row.items())
                / (len(row) + damping)
                for a, row in table.items()
            }

        self.user_bias = {}
        for _ in range(chosen.bias_passes):
            self.item_bias = fitted(by_item, self.user_bias, chosen.item_bias_damping)
            self.user_bias = fitted(self.ratings, self.item_bias, chosen.user_bias_damping)

    def baseline(self, user, item):
        return self.mean + self.user_bias.get(user, 0) + self.item_bias.get(item, 0)

    def clip(self, rating):
        return min(max(rating, self.low), self.high)

    def vote(self, user, item):
        """(affinity, predicted rating, support), or None where no neighbour speaks."""
        a, c = (user, item) if self.by_user else (item, user)
        links = zip(self.neighbours.get(a, []), self.weights.get(a, []), strict=True)
        voters = [(b, s, w) for (b, s), w in links if c in self.rows[b]]
        if not voters:
            return None
        formula, weight = self.settings.prediction.formula, sum(s for _, s, _ in voters)
        if formula == "baseline":
            base = (
                (lambda b: self.baseline(b, c)) if self.by_user else (lambda b: self.baseline(c, b))
            )
            total = sum(s * (self.rows[b][c] - base(b)) for b, s, _ in voters)
            rating = base(a) + total / (self.settings.prediction.damping + weight)
        else:
            shift = (lambda b: self.offset(a, b)) if formula == "offset" else (lambda b: 0)
            rating = sum(s * (self.rows[b][c] + shift(b)) for b, s, _ in voters) / weight
        return sum(w * self.liking[b][c] for b, _, w in voters), self.clip(rating), len(voters)

    def offset(self, a, b):
        own, other = self.rows[a], self.rows[b]
        return np.mean([own[c] - other[c] for c in own.keys() & other.keys()])

    def lists(self):
        """Rows of (user, item, score, predicted rating, support)."""
        chosen, by_item, rows = self.settings.recommend, swapped(self.ratings), []
        for user in sorted(self.ratings):
            votes = {i: self.vote(user, i) for i in by_item if i not in self.ratings[user]}
            votes = {item: vote for item, vote in votes.items() if vote}
            if chosen.rank_by == "rating":
                scored = [(item, vote[1]) for item, vote in votes.items()]
            else:
                boost = {item: len(by_item[item]) ** chosen.popularity_exponent for item in votes}
                scored = [(item, vote[0] * boost[item]) for item, vote in votes.items()]
                scored = [pair for pair in scored if pair[1] > 5e-10]
            rows += [(user, i, score, *votes[i][1:]) for i, score in best(scored, chosen.n)]
        return rows
