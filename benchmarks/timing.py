"""Timing and printing, the same way in every benchmark."""

import time

import polars as pl


def best_time(job, repeats=3):
    """The least seconds of `repeats` runs. Warm the job up first if it compiles."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return min(times)


def markdown(rows, decimals=4):
    """A list of dictionaries, or a table, as Markdown."""
    with pl.Config(
        tbl_formatting="MARKDOWN",
        tbl_hide_column_data_types=True,
        tbl_hide_dataframe_shape=True,
        tbl_rows=-1,
        tbl_cols=-1,
        tbl_width_chars=1000,
        fmt_str_lengths=200,
        float_precision=decimals,
    ):
        return str(pl.DataFrame(rows)).replace("| null ", "|      ")
