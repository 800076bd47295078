"""The pick model: EASE over the most picked items, and popularity for the rest."""

from __future__ import annotations

from copy import copy

import numpy as np
from scipy import sparse

from surepick.arrays import Array, Indices, Mask, Singles, padded
from surepick.data.interactions import Change, Interactions
from surepick.data.rows import Rows
from surepick.models.protocol import State

HEAD = 1500
PENALTY = 200


class Picks:
    def fit(self, data: Interactions) -> None:
        self.data = data
        picked = self._picked(np.arange(data.n_users))
        self.counts = picked.sum(axis=0).astype(np.float32)
        self.head = np.argsort(-self.counts, kind="stable")[:HEAD]
        gram = (picked[:, self.head].T @ picked[:, self.head]).toarray()
        inverse = np.linalg.inv(gram + PENALTY * np.eye(len(gram)))
        self.links = (np.eye(len(gram)) - inverse / inverse.diagonal()).astype(np.float32)
        self.slopes = np.array([1.0, 0.0])

    def refit(self, data: Interactions) -> Picks:
        model = copy(self)
        model.fit(data)
        model.slopes = self.slopes
        return model

    def updated(self, data: Interactions, change: Change) -> Picks:
        model = self.fold_in(data)
        model.counts = padded(self.counts, data.n_items)
        return model

    def fold_in(self, people: Interactions) -> Picks:
        model = copy(self)
        model.data = people
        return model

    def state(self) -> State:
        return {name: value for name, value in vars(self).items() if name != "data"}

    def restore(self, state: State, data: Interactions) -> None:
        vars(self).update(state, data=data)

    def candidates(
        self, users: Indices, count: int, weights: Singles, blocked: Rows
    ) -> tuple[Indices, Singles]:
        scores = self._scores(users)
        barred = self._picked(users) + _matrix(blocked, self.data.n_items)
        keys = np.where(barred.toarray() > 0, 0, scores * weights)
        keys[:, 0] = 0
        best = np.argsort(-keys, axis=1, kind="stable")[:, :count]
        items = np.zeros((len(users), count), np.int32)
        items[:, : best.shape[1]] = best * (np.take_along_axis(keys, best, 1) > 0)
        affinity = np.log(np.take_along_axis(scores, items, 1))
        return items, np.stack([affinity, np.log1p(self.counts[items])], axis=2)

    def affinity(self, users: Indices, items: Indices) -> Singles:
        result = np.empty(len(users), np.float32)
        distinct, rows = np.unique(users, return_inverse=True)
        for start in range(0, len(distinct), 1024):
            inside = (rows >= start) & (rows < start + 1024)
            scores = self._scores(distinct[start : start + 1024])
            result[inside] = np.log(scores[rows[inside] - start, items[inside]])
        return result

    def learn_mix(self, signals: Singles, p_like: Array, picked: Mask) -> None:
        design = np.c_[signals, np.ones(len(signals))]
        prior = slopes = np.array([1.0, 0.0, 0.0])
        for _ in range(8):
            chance = 1 / (1 + np.exp(-design @ slopes))
            curvature = (design.T * (chance * (1 - chance))) @ design + 10 * np.eye(3)
            gradient = design.T @ (picked - chance) + 10 * (prior - slopes)
            slopes = slopes + np.linalg.solve(curvature, gradient)
        self.slopes = slopes[:2]

    def mix(self, signals: Singles, p_like: Array) -> Singles:
        return np.asarray(np.exp((signals * self.slopes).sum(axis=1)), np.float32)

    def similar(self, item: int) -> Singles:
        likeness = np.zeros(self.data.n_items, np.float32)
        likeness[self.head] = self.links[self.head == item].sum(axis=0).clip(0)
        return likeness

    def _picked(self, users: Array) -> sparse.csr_array:
        rated, seen = (table.select(users) for table in (self.data.by_user, self.data.seen))
        return _matrix(rated, self.data.n_items) + _matrix(seen, self.data.n_items)

    def _scores(self, users: Array) -> Singles:
        scores = np.tile(0.01 * (self.counts + 1) / (self.counts.max() + 1), (len(users), 1))
        scores[:, self.head] += (self._picked(users)[:, self.head] @ self.links).clip(0)
        return scores


def _matrix(table: Rows, n_items: int) -> sparse.csr_array:
    table = table.packed()
    entries = (np.ones(len(table.ids), np.float32), table.ids, np.r_[0, table.stops])
    return sparse.csr_array(entries, shape=(table.n_rows, n_items))
