"""The HTTP service and its web page. `server.serve` runs it.

A change is stored in `log`, and `replay` turns the log into a recommender. `live` keeps the two
in step, and `upkeep` refits and looks after the model file. Commands that change a served file
use `beside`, which needs no extra, and `offline`. The other modules speak HTTP.
"""
