"""Ratings, pairs, items and lists, from whatever form people have them in.

`sources` turns anything into a `Table`, `columns` decides what its columns mean, `values` and
`times` read the cells, and the modules below assemble the results.
"""

from surepick.data.reading.dataset import read_ratings
from surepick.data.reading.items import item_table
from surepick.data.reading.pairs import item_list, pair_table
from surepick.data.reading.rated import rating_table, view_table

__all__ = ["item_list", "item_table", "pair_table", "rating_table", "read_ratings", "view_table"]
