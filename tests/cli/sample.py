"""The small files that the command's tests and the docs' examples work on."""

import numpy as np
import polars as pl

GENRES = ["Action", "Comedy", "Drama", "Horror", "Romance", "Sci-Fi"]


def write_sample(folder):
    """ratings.csv and movies.csv: users and items 1 to 200, with tastes to be found."""
    rng = np.random.default_rng(0)
    tastes, genres = rng.normal(size=(200, len(GENRES))), np.arange(200) % len(GENRES)
    liking = 0.8 * tastes[:, genres] + rng.normal(0, 0.5, 200) + rng.normal(0, 0.3, (200, 1))
    users, items = np.nonzero(rng.random((200, 200)) < 0.5 / (1 + np.exp(-liking)))
    stars = np.clip(np.round(3.4 + liking[users, items] + rng.normal(0, 0.5, len(users))), 1, 5)
    times = rng.integers(1_500_000_000, 1_600_000_000, len(users))
    ratings = {"userId": users + 1, "movieId": items + 1, "rating": stars, "timestamp": times}
    pl.DataFrame(ratings).cast(pl.Int64).write_csv(folder / "ratings.csv")
    movies = {
        "movieId": range(1, 201),
        "title": [f"Item {number}" for number in range(1, 201)],
        "genres": [GENRES[genre] + "|Drama" * (at % 12 == 0) for at, genre in enumerate(genres)],
    }
    pl.DataFrame(movies).write_csv(folder / "movies.csv")
