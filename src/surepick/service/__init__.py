"""The HTTP service and its web page.

A change is stored in `log`, and `replay` turns the log into a recommender. `live` keeps the two
in step, and `upkeep` refits and looks after the model file. The other modules speak HTTP.
"""

from surepick.messages import require

for _module in ("fastapi", "fastapi_offline", "prometheus_client", "sqlalchemy", "uvicorn"):
    require(_module, "serve")

from surepick.service.server import serve  # noqa: E402

__all__ = ["serve"]
