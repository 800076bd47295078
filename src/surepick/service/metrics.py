"""Prometheus metrics."""

import math
from collections.abc import Iterator
from contextlib import suppress
from functools import cache

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from surepick.confidence.feedback import WINDOW
from surepick.service.database import Unavailable
from surepick.service.lists import UserLists
from surepick.service.live import Live
from surepick.service.upkeep import Upkeep

_BUCKETS = (0.0002, 0.0005, 0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.25, 1, 5)


class Metrics(Collector):
    def __init__(self, live: Live, upkeep: Upkeep, lists: UserLists) -> None:
        self._live, self._upkeep, self._lists = live, upkeep, lists
        self.registry = CollectorRegistry()
        self.registry.register(self)
        ProcessCollector(registry=self.registry)
        seconds = Histogram(
            "surepick_request_seconds",
            "Time taken to answer.",
            ["route", "status"],
            buckets=_BUCKETS,
            registry=self.registry,
        )
        self.seconds = cache(seconds.labels)

    def collect(self) -> Iterator[Metric]:
        live, upkeep, state = self._live, self._upkeep, self._live.state
        shown = promised = realised = None
        if live.database_up:
            with suppress(Unavailable):
                shown, promised, realised = live.log.risks(state.recommender.scale.like, WINDOW)
        gauges = {
            "promised_risk": (promised, "Mean risk promised for the latest shown ratings."),
            "realised_risk": (realised, "Share of the latest shown ratings that fell below like."),
            "shown_ratings": (shown, "How many ratings the two risks rest on."),
            "log_position": (state.mark.position, "Rows of the log that are being served."),
            "fitted_position": (state.fitted, "The position of the last refit."),
            "skipped_rows": (state.skipped, "Stored rows that do not fit this model."),
            "database_up": (live.database_up, "Whether the database was last found usable."),
            "model_file_ok": (not upkeep.file_problem, "Whether the file can be kept current."),
            "refitting": (upkeep.refitting, "Whether a refit is running."),
        }
        for name, (value, meaning) in gauges.items():
            yield GaugeMetricFamily(
                f"surepick_{name}", meaning, math.nan if value is None else value
            )
        refits = CounterMetricFamily("surepick_refits", "Refits ended.", labels=["outcome"])
        for outcome, count in upkeep.refits.items():
            refits.add_metric([outcome], count)
        yield refits
        yield CounterMetricFamily(
            "surepick_cached_lists", "Lists from the cache.", self._lists.hits
        )
