"""Reads the Fuzzy Control Language (IEC 61131-7) into a Mamdani system."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Mapping
from functools import cache
from importlib.resources import files
from itertools import pairwise
from typing import Any, TypeAlias

from lark import Lark, Token, Transformer, Tree, UnexpectedCharacters, UnexpectedToken

from surepick.messages import SurepickError
from surepick.models.hcf.mamdani import (
    Clause,
    Compound,
    Condition,
    Gaussian,
    Polyline,
    Rule,
    System,
    Term,
    Variable,
)

Node: TypeAlias = Tree[Any]

_DEEPEST = 100
_LARGEST = 1e12
_METHODS = {
    "AND": ("MIN", "PROD"),
    "OR": ("MAX", "ASUM"),
    "ACT": ("MIN", "PROD"),
    "ACCU": ("MAX",),
    "METHOD": ("COG",),
}
_CORNER_DEGREES = {"TRIAN": (0, 1, 0), "TRAPE": (0, 1, 1, 0)}
_SHAPE_SIZES = {"TRIAN": 3, "TRAPE": 4, "GAUSS": 2}
_TOKEN_NAMES = {"NAME": "a name", "NUMBER": "a number", "$END": "the end of the file"}


class _Fault(Exception):
    def __init__(self, where: Any, message: str) -> None:
        super().__init__(f"line {where.line or 1}: {message}")


def parse(text: str, source: str = "The rules") -> System:
    """The one function block in `text`. An error names `source` and the line."""
    try:
        return _system(_tree(text))
    except _Fault as fault:
        raise SurepickError(f"{source}, {fault}") from None


class _Conditions(Transformer[Token, Node]):
    """Builds conditions while the parser runs, so that nothing recurses over unchecked nesting."""

    def clause(self, parts: list[Any]) -> Condition:
        variable, *negated, term = parts
        clause = Clause(_name(variable), _name(term))
        return self._compound(negated[0], [clause]) if negated else clause

    def negation(self, parts: list[Any]) -> Condition:
        return self._compound(parts[0], parts[1:])

    def both(self, parts: list[Any]) -> Condition:
        return self._compound(parts[1], parts[::2])

    either = both

    def _compound(self, connective: Token, parts: list[Condition]) -> Condition:
        depth = 1 + max(part.depth if isinstance(part, Compound) else 0 for part in parts)
        if depth > _DEEPEST:
            raise _Fault(connective, f"the condition nests over {_DEEPEST} deep. Simplify it.")
        return Compound(connective.type, tuple(parts), depth)


@cache
def _parser() -> Lark:
    grammar = files(__package__).joinpath("fcl.lark").read_text("utf-8")
    return Lark(grammar, parser="lalr", lexer="basic", transformer=_Conditions())


def _tree(text: str) -> Node:
    try:
        return _parser().parse(text)
    except UnexpectedCharacters as error:
        found = text[error.pos_in_stream :].partition("\n")[0]
        raise _Fault(
            error, f"cannot read {_shown(found)}. Correct it, or close the comment that it opens."
        ) from None
    except UnexpectedToken as error:
        found = _TOKEN_NAMES["$END"] if error.token.type == "$END" else _shown(error.token)
        expected = " or ".join(sorted(map(_spelling, error.accepts or error.expected)))
        raise _Fault(error, f"found {found} where {expected} should be.") from None


def _system(block: Node) -> System:
    inputs = _variables(block, "var_input", "fuzzify")
    outputs = _variables(block, "var_output", "defuzzify")
    _by_name([*inputs, *outputs])
    rules = (rule for node in _nodes(block, "rule_block") for rule in _rules(node, inputs, outputs))
    return System(inputs, outputs, tuple(rules))


def _variables(block: Node, declaring: str, defining: str) -> dict[Any, Variable]:
    declarations = [node for section in _nodes(block, declaring) for node in section.children]
    for declaration in declarations:
        _choice(declaration.children[1], "the type", ["REAL"])
    declared = _by_name([declaration.children[0] for declaration in declarations])
    sections = _keyed(_nodes(block, defining))
    for name in sections:
        _choice(name, f"the {declaring.upper()}", declared)
    for name in declared:
        if name not in sections:
            raise _Fault(name, f"{_shown(name)} has no terms. Add a {defining.upper()} block.")
    return {name: _variable(section) for name, section in sections.items()}


def _variable(section: Node) -> Variable:
    terms = {
        name: _term(node.children[1]) for name, node in _keyed(_nodes(section, "term")).items()
    }
    if not terms:
        raise _Fault(section.children[0], "this block is empty. Add a TERM.")
    _methods(section)
    stated = _keyed(_nodes(section, "range") + _nodes(section, "default"))
    default = _number(stated["default"].children[1]) if "default" in stated else math.nan
    if "range" not in stated:
        return Variable(terms, None, default)
    keyword, low, high = stated["range"].children
    if _number(low) >= _number(high):
        raise _Fault(keyword, "a RANGE must run from a lower number to a higher one.")
    return Variable(terms, (_number(low), _number(high)), default)


def _term(node: Node) -> Term:
    tokens: list[Any] = node.children
    if node.data == "points":
        return _polyline(tokens[::2], tuple(map(_degree, tokens[1::2])))
    shape, numbers = _choice(tokens[0], "the shape", _SHAPE_SIZES), tokens[1:]
    if len(numbers) != _SHAPE_SIZES[shape]:
        raise _Fault(tokens[0], f"{shape} takes {_SHAPE_SIZES[shape]} numbers, not {len(numbers)}.")
    if shape != "GAUSS":
        return _polyline(numbers, _CORNER_DEGREES[shape])
    if _number(numbers[1]) <= 0:
        raise _Fault(numbers[1], f"the deviation {_shown(numbers[1])} must be above 0.")
    return Gaussian(*map(_number, numbers))


def _polyline(corners: list[Token], degrees: tuple[float, ...]) -> Polyline:
    for before, after in pairwise(corners):
        if _number(after) < _number(before):
            raise _Fault(after, f"{_shown(after)} follows {_shown(before)}. Put the lower first.")
    return Polyline(tuple(map(_number, corners)), degrees)


def _rules(
    block: Node, inputs: Mapping[str, Variable], outputs: Mapping[str, Variable]
) -> Iterator[Rule]:
    stated = _methods(block)
    # By De Morgan's law, stating one of AND and OR settles the other.
    product = stated.get("AND") == "PROD" or stated.get("OR") == "ASUM"
    methods = {"AND": "PROD" if product else "MIN", "OR": "ASUM" if product else "MAX"}
    methods |= {"ACT": "MIN", **stated}
    for rule in _nodes(block, "rule"):
        _, condition, *conclusions = rule.children
        _check(condition, "the input", inputs)
        for node in conclusions:
            variable, term, *weight = node.children
            conclusion = Clause(_name(variable), _name(term))
            _check(conclusion, "the output", outputs)
            yield Rule(condition, conclusion, _degree(weight[0]) if weight else 1.0, methods)


def _check(condition: Condition, role: str, variables: Mapping[str, Variable]) -> None:
    if isinstance(condition, Compound):
        for part in condition.parts:
            _check(part, role, variables)
    else:
        _choice(condition.variable, role, variables)
        _choice(condition.term, "the term", variables[condition.variable].terms)


def _methods(section: Node) -> dict[str, str]:
    return {
        keyword.type: _choice(
            node.children[1], f"the {keyword.type} method", _METHODS[keyword.type]
        )
        for keyword, node in _keyed(_nodes(section, "method")).items()
    }


def _nodes(parent: Node, kind: str) -> list[Any]:
    return [node for node in parent.children if isinstance(node, Tree) and node.data == kind]


def _keyed(nodes: list[Any]) -> dict[Any, Any]:
    """Nodes by their first word."""
    return dict(zip(_by_name([node.children[0] for node in nodes]), nodes, strict=True))


def _by_name(tokens: list[Token]) -> dict[Token, None]:
    names: dict[Token, None] = {}
    for token in tokens:
        if _name(token) in names:
            raise _Fault(token, f"{_shown(token)} is given twice. Remove one.")
        names[_name(token)] = None
    return names


def _name(token: Token) -> Token:
    """In lower case, and still knowing its line."""
    return token.update(value=token.lower())


def _choice(token: str, role: str, choices: Collection[str]) -> str:
    for spelling in (token.lower(), token.upper()):
        if spelling in choices:
            return spelling
    remedy = f"Use {' or '.join(choices)[:200]}." if choices else "Declare it first."
    raise _Fault(token, f"{role} {_shown(token)} is not known. {remedy}")


def _number(token: Token) -> float:
    if abs(float(token)) > _LARGEST:
        raise _Fault(token, f"{_shown(token)} is too large. Keep within ±{_LARGEST:g}.")
    return round(float(token), 12)  # A finer gap between corners could overflow a slope.


def _degree(token: Token) -> float:
    if not 0 <= _number(token) <= 1:
        raise _Fault(token, f"the degree {_shown(token)} must be from 0 to 1.")
    return _number(token)


def _spelling(terminal: str) -> str:
    return _TOKEN_NAMES.get(terminal) or repr(_parser().get_terminal(terminal).pattern.value)


def _shown(text: str) -> str:
    return repr(text[:40])
