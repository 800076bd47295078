"""What people see: tables, titles and progress."""

import itertools
import sys

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len

from surepick.cli import tables, terminal
from surepick.messages import progress

TRICKY = "[bold red]Up[/] :smile: \x1b[2J\x9b1m\u202e\nend"


def lines(columns, screen):
    return list(tables.lines(pl.DataFrame(columns), screen))


@pytest.fixture
def on_a_terminal(command, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setattr(type(sys.stdout), "isatty", lambda stream: stream is sys.stdout)


def test_numbers_line_up_and_steps_keep_their_form():
    assert lines({"item": [7, 1234567], "low": [3.5, 4.0], "predicted": [3.14159, None]}, 80) == [
        "   item  low  predicted",
        "-------  ---  ---------",
        "      7  3.5       3.14",
        "1234567  4.0",
    ]


def test_ratings_on_a_tiny_scale_do_not_show_as_zero():
    assert lines({"predicted": [0.00012]}, 80)[-1].strip() == "0.00012"


def test_a_title_wraps_on_a_screen_and_not_in_a_pipe():
    title = "Dr. Strangelove or: How I Learned to Stop Worrying and Love the Bomb (1964)"
    columns = {"item": [750], "title": [title], "p_like": [0.9]}
    assert max(map(len, lines(columns, 40))) <= 40
    assert title in lines(columns, None)[-1]


@pytest.mark.parametrize("screen", [80, 400, None])
def test_a_wide_row_is_turned_on_its_side(screen):
    shown = lines({f"metric_{number}": [number] for number in range(20)}, screen)
    assert [line.split() for line in shown[2:]] == [[f"metric_{n}", str(n)] for n in range(20)]


def test_a_few_wide_rows_stand_side_by_side():
    shown = lines({"model": ["a", "b"], **{f"metric_{n}": [n, -n] for n in range(20)}}, 80)
    assert (shown[0].split(), shown[-1].split()) == (
        ["model", "a", "b"],
        ["metric_19", "19", "-19"],
    )


@given(st.integers(1, 12), st.integers(0, 25), st.integers(60, 200), st.data())
def test_nothing_is_cut_and_everything_fits(height, numbers, screen, data):
    def column(values):
        return data.draw(st.lists(values, min_size=height, max_size=height))

    words = st.lists(st.text("aé東京", min_size=1, max_size=6), min_size=1, max_size=4)
    columns = {"user": column(st.text("0a-", min_size=20, max_size=20))}
    columns["title"] = column(words.map(" ".join))
    columns |= {f"n{n}": [10**12 * n + row for row in range(height)] for n in range(numbers)}
    shown = lines(columns, screen)
    wanted = " ".join(str(cell) for cells in columns.values() for cell in cells).split()
    assert set(wanted) <= set(" ".join(shown).split())
    assert max(map(cell_len, shown)) <= screen


@pytest.mark.parametrize("options", ["", "--risk 0.1 --fill"])
def test_a_list_fits_80_columns_in_one_piece(command, on_a_terminal, options):
    shown = command(f"recommend m --user 1 nobody -n 2 {options}").out.splitlines()
    assert len(shown) == 6 and max(map(len, shown)) <= 80


@pytest.mark.parametrize("format", ["table", "csv", "json"])
def test_titles_cannot_steer_the_terminal(command, on_a_terminal, format):
    pl.DataFrame({"item": [1], "title": [TRICKY]}).write_parquet("tricky.parquet")
    command("update m --items tricky.parquet")
    shown = command(f"search m 1 -n 1 --format {format}").out
    assert "[bold red]Up[/] :smile:" in shown
    assert shown.replace("\n", "").isprintable()


def test_programs_get_titles_intact(command):
    pl.DataFrame({"item": [1], "title": [TRICKY]}).write_parquet("tricky.parquet")
    command("update m --items tricky.parquet")
    assert command.rows("search m 1 -n 1")["title"].item() == TRICKY


def test_messages_cannot_steer_the_terminal(command):
    assert command.refusal("info '\x1b[2J.csv'").strip().isprintable()


def test_progress_reaches_a_log_only_when_the_job_is_long(capsys, monkeypatch):
    clock = itertools.count(step=0.3)
    monkeypatch.setattr(terminal.time, "monotonic", lambda: next(clock))
    with terminal.progress_shown("Starting"):
        for stage in range(10):
            progress(f"Stage {stage}")
    assert capsys.readouterr() == ("", "Stage 6\n")
