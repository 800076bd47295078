import threading
import zipfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from surepick import SurepickError, read_ratings


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    folder = tmp_path / "served"
    (folder / "ml-1m").mkdir(parents=True)
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder))
    threading.Thread(target=server.serve_forever, args=(0.01,)).start()
    monkeypatch.setenv("SUREPICK_MIRROR", f"http://127.0.0.1:{server.server_port}")
    monkeypatch.setenv("SUREPICK_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    yield folder / "ml-1m/ml-1m.zip"
    server.shutdown()
    server.server_close()


def test_a_set_is_downloaded_once_and_a_failure_is_not_kept(mirror, caplog):
    caplog.set_level("INFO", "surepick")
    with pytest.raises(SurepickError, match="could not be downloaded: 404"):
        read_ratings("ml-1m")
    mirror.write_text("<html>Sign in</html>")
    with pytest.raises(SurepickError, match="not a zip"):
        read_ratings("ml-1m")
    with zipfile.ZipFile(mirror, "w") as archive:
        archive.writestr("ml-1m/ratings.dat", "1::1::5::978300760\n")
        archive.writestr("ml-1m/movies.dat", "1::One (1995)::Comedy\n")
    assert read_ratings("ml-1m").catalogue.tags_of(1) == ["Comedy"]
    assert "commercial use" in caplog.text
    assert "100%" in caplog.text
    mirror.unlink()
    assert len(read_ratings("ml-1m")) == 1
