"""Starting and stopping."""

import gc
import signal
import socket
import sys
import threading
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import uvicorn

from surepick.kernels import one_blas_thread
from surepick.messages import SurepickError
from surepick.service import beside
from surepick.service.access import check_exposure
from surepick.service.app import create_app
from surepick.service.database import Database, Unavailable
from surepick.service.live import Live
from surepick.service.log import Log
from surepick.service.model_file import ModelFile
from surepick.service.reporting import described, logger, start_logging
from surepick.service.upkeep import Upkeep

_STOP_SECONDS = 10


def serve(
    model: Path,
    host: str = "127.0.0.1",
    port: int = 8000,
    database: str | None = None,
    api_key: str | None = None,
) -> None:
    """Serve a model file until SIGTERM or SIGINT. Changes go to `database`, or else MODEL.db."""
    check_exposure(host, api_key)
    file = ModelFile(model)
    state = file.load()
    file.accept(state)
    place = database or beside.default_database(model)
    with _listening(host, port) as listener, closing(Database(place)) as store:
        try:
            live = Live(state, Log(store))
        except Unavailable as error:
            raise SurepickError(
                f"{error} Check {store.name}, or give another --database."
            ) from None
        del state  # It would keep the ratings of people who are erased later.
        start_logging()
        if last := beside.abandoned_database(model, store.name):
            logger.warning("The last database was %s. It is no longer read or erased from.", last)
        beside.note_database(model, store.name)
        beside.remove_leftovers(model)
        logger.info("Loading %s, with its changes in %s.", model, store.name)
        with one_blas_thread():  # On the small problems of a request, more would only spin.
            _run(live, Upkeep(live, file), listener, api_key or None)


def _listening(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, backlog=2048)
    except (OSError, OverflowError, TypeError) as error:
        raise SurepickError(
            f"Cannot listen on {host!r}, port {port}: {error}. Choose another --host or --port."
        ) from error


def _run(live: Live, upkeep: Upkeep, listener: socket.socket, api_key: str | None) -> None:
    config = uvicorn.Config(
        create_app(live, upkeep, api_key),
        access_log=False,  # Paths hold ids.
        log_config=None,
        lifespan="off",
        ws="none",
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=_STOP_SECONDS,
    )
    server, crashed = uvicorn.Server(config), threading.Event()

    def stop(*_: object) -> None:
        server.should_exit = True

    def start(job: Callable[[], None]) -> threading.Thread:
        def guarded() -> None:
            try:
                job()
            except Exception as error:  # Better to stop than to serve lists that no longer change.
                logger.critical("Stopping after %s", described(error))
                crashed.set()
                stop()

        thread = threading.Thread(target=guarded, daemon=True)
        thread.start()
        return thread

    def announce() -> None:
        live.ready.wait()
        gc.collect()
        gc.freeze()  # A full collection over all that is imported would stall requests.
        host, port = listener.getsockname()[:2]
        logger.info("Ready at http://%s:%d", f"[{host}]" if ":" in host else host, port)

    # A list lets go of the interpreter's lock many times, and by default may wait 5 ms for it each.
    sys.setswitchinterval(0.0005)
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, stop)
        signal.signal(signal.SIGINT, stop)
    writer = start(live.run)
    for job in (upkeep.run_refits, upkeep.run_file, announce):
        start(job)
    server.run([listener])
    live.stopping.set()
    writer.join(_STOP_SECONDS)
    upkeep.settling.acquire(timeout=_STOP_SECONDS)
    if crashed.is_set():
        raise SystemExit(1)
    logger.info("Stopped.")
