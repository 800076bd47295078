"""Models that offer little more than `fit` and `predict`."""

import numpy as np


class ItemMean:
    def __init__(self, damping=2.0):
        self.damping = damping

    def fit(self, data):
        sums = np.bincount(data.items, data.values, data.n_items) + self.damping * data.mean
        self.means = sums / (np.bincount(data.items, minlength=data.n_items) + self.damping)

    def predict(self, users, items):
        return self.means[items]


class Constant:
    def __init__(self, value):
        self.value = value

    def fit(self, data):
        self.count = data.n_ratings

    def predict(self, users, items):
        return np.full(len(users), self.value)

    def leave_one_out(self):
        return np.full(self.count, self.value)
