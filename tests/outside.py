"""Models written against the public protocol, as a user would write them."""

import numpy as np


class ItemMean:
    def fit(self, data):
        totals = np.bincount(data.items, data.values, data.n_items)
        counts = np.bincount(data.items, minlength=data.n_items)
        self.means = np.where(counts > 0, totals / np.maximum(counts, 1), np.nan)

    def predict(self, users, items):
        return self.means[items]


class SavedItemMean(ItemMean):
    def state(self):
        return {"means": self.means}

    def restore(self, state, data):
        self.means = state["means"]


class Contrary(ItemMean):
    """Deliberately bad: sure that the worst items are the best."""

    def predict(self, users, items):
        return 3.5 - 3 * (self.means[items] - 3.5)


class Memoriser:
    """Perfect on what it learned from and useless elsewhere, so any leak shows."""

    def fit(self, data):
        self.ratings = data.by_user

    def predict(self, users, items):
        found = self.ratings.positions(users, items)
        return np.where(found >= 0, self.ratings.values[found], 3.0)
