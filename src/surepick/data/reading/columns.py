"""Which column plays which role: by option, by its usual name, or else by position."""

from collections.abc import Mapping, Sequence
from typing import TypeAlias

from surepick.data.reading.names import NAMES, plain_name
from surepick.data.reading.table import Table, listed, shown
from surepick.messages import SurepickError, did_you_mean

Columns: TypeAlias = Mapping[str, str | int | None]
Roles: TypeAlias = dict[str, int]

RATING_ROLES = ("user", "item", "rating", "timestamp")
DETAIL_ROLES = ("title", "year", "imdb", "isbn", "tags", "available")
DATE_ORDER = "dates"  # Not a role: "dmy" or "mdy", for dates that could be either.

# Where no column is named as the item, one of these stands for it.
ITEM_STAND_INS = ("imdb", "isbn", "title")


def checked(columns: Columns | None) -> Columns:
    """The `columns` option, with nothing in it that would be ignored."""
    if columns is None:
        return {}
    if not isinstance(columns, Mapping):
        raise SurepickError("columns must map roles to columns, such as {'rating': 'score'}.")
    known = (*RATING_ROLES, *DETAIL_ROLES, DATE_ORDER)
    for role in columns:
        if role not in known:
            raise SurepickError(
                f"{shown(role)} is not a column role.{did_you_mean(str(role), known)} "
                f"The roles are {', '.join(known)}."
            )
    if columns.get(DATE_ORDER) not in (None, "dmy", "mdy"):
        raise SurepickError(f"dates={shown(columns[DATE_ORDER])} is not valid. Give dmy or mdy.")
    return columns


def given_names(columns: Columns) -> set[str]:
    """The plain names that the option says a header holds."""
    names = {plain_name(name) for name in columns.values() if isinstance(name, str)}
    return {name for name in names if name and not name.isdigit()}


def present(table: Table, columns: Columns, roles: Sequence[str]) -> Columns | None:
    """Names given for the ratings' columns serve another table too, if it has such columns."""
    return {
        role: columns[role] for role in roles if columns.get(role) in (table.header or ())
    } or None


def option(role: str, value: str) -> str:
    return f"--column {role}={value} (in Python, columns={{{role!r}: {value!r}}})"


def assign(
    table: Table,
    roles: Sequence[str],
    order: Sequence[str],
    columns: Columns | None = None,
    stand_ins: Sequence[str] = ITEM_STAND_INS,
) -> Roles:
    """The position of each of `roles` that the table has.

    `order` is what a table with no header holds. `columns` is None where the user has no such
    option, so that no message offers it.
    """
    given = {role: choice for role, choice in (columns or {}).items() if role in roles}
    chosen = {role: _position(table, role, choice) for role, choice in given.items()}
    found = {role: at for role, at in chosen.items() if at is not None}
    if len(set(found.values())) < len(found):
        raise SurepickError(f"{table.name}: one column has two roles in {given}. Give it one.")
    if table.header is None:
        free = (at for at in range(table.width) if at not in found.values())
        placed = dict(zip((role for role in order if role not in given), free, strict=False))
        return found | {role: at for role, at in placed.items() if role in roles}
    for role in (role for role in roles if role not in given):
        taken = list(found.values())
        for names in (role, *stand_ins) if role == "item" else (role,):
            if candidates := named(table, names, taken):
                found[role] = _only(table, role, candidates, columns is not None)
                break
    return found


def named(table: Table, role: str, taken: Sequence[int] = ()) -> list[int]:
    """The columns whose names best fit a role."""
    plain = [plain_name(name) for name in table.header or ()]
    for rank in NAMES[role]:
        if found := [at for at, name in enumerate(plain) if name in rank and at not in taken]:
            return found
    return []


def require(table: Table, found: Roles, roles: Sequence[str], has_option: bool = False) -> None:
    for role in roles:
        if role not in found and table.header is None:
            raise SurepickError(
                f"{table.name} has no {role} column. Give rows of user and item. In Python, put "
                "even a single row in a list, as in [(user, item)]."
            )
        if role not in found:
            remedy = f"Head that column '{role}'"
            remedy += f", or name it with {option(role, 'NAME')}" if has_option else ""
            has = listed([shown(table.label(at)) for at in range(table.width)], 12)
            raise SurepickError(f"{table.name} has no {role} column: it has {has}. {remedy}.")


def unused(table: Table, found: Roles) -> list[int]:
    """Columns that hold something and have no role. An unnamed first one is a row number."""
    return [
        at
        for at, column in enumerate(table.sample)
        if at not in found.values()
        and column.null_count() < len(column)
        and not (at == 0 and table.header and plain_name(table.header[0]) in _ROW_NUMBERS)
    ]


_ROW_NUMBERS = ("", "id", "index", "unnamed0", "rownames")


def _only(table: Table, role: str, candidates: list[int], has_option: bool) -> int:
    if len(candidates) == 1:
        return candidates[0]
    first, second = (table.label(at) for at in candidates[:2])
    choice = str(candidates[0] + 1) if first == second else first
    remedy = f"Pick one with {option(role, choice)}" if has_option else "Remove or rename one"
    raise SurepickError(
        f"{table.name}: {shown(first)} and {shown(second)} could both be the {role}. {remedy}."
    )


def _position(table: Table, role: str, choice: str | int | None) -> int | None:
    header = table.header or []
    if isinstance(choice, str) and choice:
        if choice in header:
            return header.index(choice)
        alike = [at for at, name in enumerate(header) if plain_name(name) == plain_name(choice)]
        if len(alike) == 1:
            return alike[0]
    if choice in (None, "", "none"):
        return None
    if str(choice).isdecimal() and 1 <= int(str(choice)) <= table.width:
        return int(str(choice)) - 1
    has = f"one of {listed([shown(name) for name in header], 12)}, or " if header else ""
    raise SurepickError(
        f"{table.name} has no column {shown(choice)} for the {role}."
        f"{did_you_mean(str(choice), header)} Give {has}a position from 1 to {table.width}."
    )
