"""HCF-CRS written straight from the paper's five algorithms, on sets and exact fractions."""

from collections import Counter
from fractions import Fraction

POOR, GOOD, EXCELLENT = Fraction(3, 10), Fraction(6, 10), Fraction(8, 10)
# Whole inputs fire one rule in full, so the centre of gravity is the peak of its triangle.
RULES = {
    "low": {"no": GOOD, "low": GOOD, "high": POOR},
    "medium": {"no": EXCELLENT, "low": GOOD, "high": GOOD},
    "high": {"no": EXCELLENT, "low": EXCELLENT, "high": GOOD},
}


def exact(number):
    return Fraction(str(number))


def mean(values):
    return sum(values) / len(values)


class Twin:
    def __init__(self, data, k=3, sparse_below=3, dissimilarity="symmetric", epsilon=0.45):
        self.k, self.sparse_below = k, sparse_below
        self.symmetric, self.epsilon = dissimilarity == "symmetric", exact(epsilon)
        self.low, self.span = exact(data.scale.low), exact(data.scale.high) - exact(data.scale.low)
        self.genres = [
            {data.tag_names[tag] for tag in data.tags.ids[data.tags.span(item)]}
            for item in range(data.n_items)
        ]
        self.viewed = [list(data.seen.ids[data.seen.span(user)]) for user in range(data.n_users)]
        self.rated = [{} for _ in range(data.n_users)]
        self.received = [[] for _ in range(data.n_items)]
        for user, item, value in zip(data.users, data.items, data.values, strict=True):
            self.rated[user][item] = exact(value)
            self.received[item].append(exact(value))
        values = [value for received in self.received for value in received]
        self.overall = mean(values) if values else self.low + self.span / 2

    def profile(self, user):
        """Algorithm 1."""
        history = dict.fromkeys(self.viewed[user], self.low + self.span / 2) | self.rated[user]
        frequency, liking = Counter(), Counter()
        for item, value in history.items():
            for genre in self.genres[item]:
                frequency[genre] += 1
                liking[genre] += value
        ranked = sorted(frequency, key=lambda genre: (-frequency[genre], -liking[genre], genre))
        return set(ranked[: 1 if len(history) < self.sparse_below else self.k])

    def candidates(self, profile):
        """Algorithm 2."""
        return [item for item, genres in enumerate(self.genres) if genres & profile]

    def features(self, profile, item):
        """Algorithm 3."""
        genres = self.genres[item]
        similarity = len(profile & genres)
        if self.symmetric:
            return similarity, len(profile) + len(genres) - 2 * similarity
        return similarity, len(genres - profile)

    def share(self, profile, item):
        """Algorithm 4."""
        similarity, dissimilarity = self.features(profile, item)
        if similarity == 0:
            return POOR
        row = RULES[{1: "low", 2: "medium"}.get(similarity, "high")]
        return row[{0: "no", 1: "no", 2: "low"}.get(dissimilarity, "high")]

    def rating(self, profile, item):
        return self.low + self.span * self.share(profile, item) if profile else self.mean(item, 5)

    def p_values(self, user):
        """Algorithm 5, for every item."""
        profile = self.profile(user)
        bag = [abs(value - self.rating(profile, item)) for item, value in self.rated[user].items()]
        new = (
            abs(self.mean(item) - self.rating(profile, item)) for item in range(len(self.genres))
        )
        return [Fraction(1 + sum(old >= score for old in bag), len(bag) + 1) for score in new]

    def mean(self, item, damping=0):
        return mean(self.received[item] + damping * [self.overall] or [self.overall])

    def listed(self, stage, user):
        profile = self.profile(user)
        items = self.candidates(profile) if profile else range(1, len(self.genres))
        items = sorted(items, key=lambda item: self._standing(stage, item), reverse=True)
        if stage == "cbf":
            return items
        items.sort(key=lambda item: -self.share(profile, item))
        if stage == "fuzzy":
            return items
        p_values = self.p_values(user)
        return [item for item in self.highly_rated(user) if p_values[item] > self.epsilon]

    def highly_rated(self, user):
        profile, items = self.profile(user), self.listed("fuzzy", user)
        return [item for item in items if not profile or self.share(profile, item) >= 0.5]

    def _standing(self, stage, item):
        histories = len(self.received[item]) + sum(item in row for row in self.viewed)
        return self.mean(item, 0 if stage == "cbf" else 5), histories, -item
