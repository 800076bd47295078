"""Work in the background: refitting, saving the model file, and taking up a replaced one."""

import threading
import time
from collections import Counter
from contextlib import suppress
from dataclasses import replace

from surepick.messages import SurepickError
from surepick.service.database import Unavailable
from surepick.service.live import Live, Write
from surepick.service.log import Kind
from surepick.service.model_file import ModelFile
from surepick.service.refitting import RefitFailed, refitted
from surepick.service.replay import State
from surepick.service.reporting import described, logger

_LOOK_SECONDS = 0.25
_RETRY_SECONDS = 30


class Upkeep:
    def __init__(self, live: Live, file: ModelFile) -> None:
        self._live, self._file = live, file
        self.settling = threading.Lock()
        self.refits = Counter({"done": 0, "failed": 0})
        self.refitting = False
        self.file_problem: str | None = None
        self._next_save = 0.0

    def run_refits(self) -> None:
        last = None
        while self._goes_on():
            state = self._live.state.to_refit
            if state is not None and state is not last:
                last, self.refitting = state, True
                self._refit(state)
                self.refitting = False

    def run_file(self) -> None:
        while self._goes_on():
            self.settle_file(patiently=True)

    def settle_file(self, patiently: bool = False) -> str | None:
        """Bring the file and the service into line. Gives what stands in the way, if anything."""
        with self.settling:
            try:
                self._reload_if_new()
                if self._file.lacks(self._live.state):
                    if patiently and time.monotonic() < self._next_save:
                        return self.file_problem
                    with self._file.turn():
                        self._reload_if_new()  # We may have waited for a command.
                        if self._file.lacks(state := self._live.state):
                            self._file.save(state)
                self.file_problem, self._next_save = None, 0
            except (SurepickError, Unavailable) as error:
                if str(error) != self.file_problem:
                    logger.error("%s", error)
                self.file_problem, self._next_save = str(error), time.monotonic() + _RETRY_SECONDS
            return self.file_problem

    def _goes_on(self) -> bool:
        self._live.ready.wait()
        return not self._live.stopping.wait(_LOOK_SECONDS)

    def _reload_if_new(self) -> None:
        if not self._file.is_new():
            return
        state = self._file.load()
        try:
            # Otherwise the log would bring back what was posted for them.
            for user in self._file.forgotten_in(state, self._live.log):
                self._live.submit(Write(Kind.ERASURE, body=user)).result()
            self._live.adopt(state)
        except Unavailable:
            self._file.load_again_later()
            raise
        except Exception as error:
            raise SurepickError(f"Cannot serve {self._file.path}: {described(error)}") from error
        self._file.accept(state)
        self._next_save = 0
        logger.info("%s was replaced, and the new one is being served.", self._file.path)

    def _refit(self, state: State) -> None:
        logger.info("Refitting at position %d.", state.mark.position)
        start = time.monotonic()
        try:
            recommender, fitted = refitted(state.recommender), state.mark.position
            fresh = replace(state, recommender=recommender, fitted=fitted, milestone=object())
            adopted = None
            while adopted is None and self._goes_on():
                with suppress(Unavailable):
                    adopted = self._live.adopt(fresh, instead_of=state.origin)
        except Exception as error:
            self.refits["failed"] += 1
            cause = error if isinstance(error, RefitFailed) else described(error)
            logger.error("The model stays as it is, since its refit failed: %s", cause)
            return
        if adopted:
            self.settle_file()
            self.refits["done"] += 1
            logger.info("Refitted in %.1f s.", time.monotonic() - start)
