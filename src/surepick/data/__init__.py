"""Ratings, ids, the scale and the catalogue, and how they are read."""
