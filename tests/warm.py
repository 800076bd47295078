"""Compile the models' kernels once, so that parallel test processes do not each do it."""

import surepick
from surepick.data.synthetic import synthetic_ratings
from surepick.messages import overheard

if __name__ == "__main__":
    ratings = synthetic_ratings(5000, 200, 100)
    with overheard():
        for name in ("blend", "ewvmbr", "hcf-crs", "slope-one", "bias"):
            surepick.fit(ratings, name).recommend_all()
