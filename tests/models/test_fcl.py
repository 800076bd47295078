import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from surepick import SurepickError
from surepick.data.scale import Scale
from surepick.models.hcf.fcl import parse
from surepick.models.hcf.rules import DEFAULT_RULES, share_table

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

OURS = DEFAULT_RULES.read_text()
STARS = Scale(1, 5, 1, 4)
# Two equal blocks, so the centre of gravity is 10s / (1 + s) for rule 2's strength s.
SCALES = """FUNCTION_BLOCK scales
VAR_INPUT a : REAL; b : REAL; END_VAR
VAR_OUTPUT out : REAL; END_VAR
FUZZIFY a TERM up := (0, 0) (1, 1); TERM any := (0, 1); END_FUZZIFY
FUZZIFY b TERM up := (0, 0) (1, 1); END_FUZZIFY
DEFUZZIFY out TERM left := TRAPE -1 -1 1 1; TERM right := TRAPE 9 9 11 11; END_DEFUZZIFY
RULEBLOCK {methods}
RULE 1 : IF a IS any THEN out IS left;
RULE 2 : IF {condition} THEN out IS right {weight};
END_RULEBLOCK END_FUNCTION_BLOCK"""


def infer(text, **inputs):
    values = {name: np.atleast_1d(value).astype(float) for name, value in inputs.items()}
    return parse(text).infer("out", values)


def strength(condition, methods="", weight="", a=0.8, b=0.3):
    (centre,) = infer(SCALES.format(condition=condition, methods=methods, weight=weight), a=a, b=b)
    return centre / (10 - centre)


def survives(text):
    """Text gives a usable table or a SurepickError, and nothing else."""
    try:
        shares = share_table(text, STARS, (3, 9))
    except SurepickError as error:
        assert re.search(r", line \d+: |no RULE|characters", str(error))
        assert len(str(error)) < 600 and str(error).isprintable()
        return False
    assert ((shares >= 0) & (shares <= 1)).all()
    return True


def test_tipper_matches_jfuzzylogic(shared):
    service, food, tip = np.loadtxt(shared / "fcl" / "tipper.txt").T
    system = parse((shared / "fcl" / "tipper.fcl").read_text())
    assert len(tip) == 121
    assert np.abs(system.infer("tip", {"service": service, "food": food}) - tip).max() < 0.02


@pytest.mark.parametrize("shape", ["gauss", "piecewise_linear", "trape", "triang"])
def test_membership_matches_jfuzzylogic(shared, shape):
    variable = parse((shared / "fcl" / f"junit_{shape}.fcl").read_text()).inputs["invar"]
    table = np.genfromtxt(shared / "fcl" / f"junit_{shape}.txt", names=True)
    for term in ("poor", "good", "excellent"):
        degrees = variable.degree(term, table["inVar"] / 100)
        assert np.abs(100 * degrees - table[term]).max() <= 0.5 + 1e-9


def test_our_rules_rise_with_similarity_and_fall_with_dissimilarity():
    assert share_table(OURS, STARS, (3, 3)).tolist() == [
        [0.3, 0.3, 0.3, 0.3],
        [0.6, 0.6, 0.6, 0.3],
        [0.8, 0.8, 0.6, 0.6],
        [0.8, 0.8, 0.8, 0.6],
    ]


def test_the_table_ends_where_the_terms_level_off():
    assert share_table(OURS, STARS, (10_000, 10_000)).shape == (5, 5)
    wide = OURS.replace("TERM high := (2, 0) (3, 1)", "TERM high := TRAPE 2 3 7 7")
    shares = share_table(wide, STARS, (3, 10_000))
    assert shares[2, 7:].tolist() == [0.6, 0.3]


@pytest.mark.parametrize(
    ("condition", "methods", "expected"),
    [
        ("a IS up AND b IS up", "", 0.3),
        ("a IS up OR b IS up", "", 0.8),
        ("a IS up AND b IS up", "AND : PROD;", 0.24),
        ("a IS up OR b IS up", "AND : PROD;", 0.86),
        ("a IS up AND b IS up", "OR : ASUM;", 0.24),
        ("a IS up OR b IS up", "AND : PROD; OR : MAX;", 0.8),
        ("a IS NOT up", "", 0.2),
        ("NOT a IS up OR b IS up", "", 0.3),
        ("NOT (a IS up AND b IS up)", "", 0.7),
        ("a IS up OR b IS up AND a IS NOT up", "", 0.8),
        ("(a IS up OR b IS up) AND a IS NOT up", "", 0.2),
    ],
)
def test_connectives(condition, methods, expected):
    assert strength(condition, methods) == pytest.approx(expected)


def test_with_weighs_a_conclusion():
    assert strength("a IS up", weight="WITH 0.5") == pytest.approx(0.4)
    assert strength("a IS up", weight="WITH 0.1, out IS right WITH .25") == pytest.approx(0.2)


def single(term, extra="", methods=""):
    return f"""FUNCTION_BLOCK VAR_INPUT a : REAL; END_VAR VAR_OUTPUT out : REAL; END_VAR
        FUZZIFY a TERM up := (0, 0), (1, 1); END_FUZZIFY
        DEFUZZIFY out TERM it := {term}; {extra} END_DEFUZZIFY
        RULEBLOCK {methods} RULE one : IF a IS up THEN out IS it; END_RULEBLOCK
        END_FUNCTION_BLOCK"""


@pytest.mark.parametrize(
    ("text", "a", "expected"),
    [
        (single("TRIAN 0 0 3"), 1, 1),
        (single("TRIAN 0 0 3", methods="ACT : PROD;"), 0.5, 1),
        (single("TRIAN 0 0 3", methods="ACT : MIN;"), 0.5, 7 / 6),
        (single("GAUSS 2 0.5"), 0.5, 2),
        (single("GAUSS 0 1", "RANGE := (0..8);"), 1, np.sqrt(2 / np.pi)),
        (single("(0, 0) (1, 1)", "RANGE := (0 .. 2);"), 1, 11 / 9),
        (single("TRIAN 1 1.001 1.002", "RANGE := (-1e9 .. 1e9);"), 1, 1.001),
        (single("TRIAN 0 1 2", "DEFAULT := 7;"), 0, 7),
    ],
)
def test_centres_of_gravity_match_the_integrals(text, a, expected):
    assert infer(text, a=a) == pytest.approx([expected], abs=1e-4)


def test_many_inputs_at_once_equal_one_at_a_time():
    text = SCALES.format(condition="a IS up", methods="", weight="")
    values = np.random.default_rng(0).random(150).repeat(2)
    assert infer(text, a=values, b=values) == pytest.approx(10 * values / (1 + values))


def test_an_input_is_held_to_its_range():
    text = single("TRIAN 0 1 2").replace("(0, 0), (1, 1);", "TRIAN 0 1 1; RANGE := (0 .. 1);")
    assert infer(text, a=5) == pytest.approx([1])


@pytest.mark.parametrize(
    "rewrite",
    [
        str.lower,
        str.upper,
        lambda text: text.replace("IS low", "iS LoW").replace("\n", "\r\n"),
        lambda text: text.replace(";", "; (* é\n *) /* ; \n*/ // END_VAR\n"),
    ],
)
def test_case_and_comments_change_nothing(rewrite):
    assert (share_table(rewrite(OURS), STARS, (3, 9)) == share_table(OURS, STARS, (3, 9))).all()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("COG", "COA", "METHOD method 'COA' is not known. Use COG"),
        ("ACCU : MAX", "ACCU : BSUM", "Use MAX"),
        ("AND : MIN", "AND : BDIF", "Use MIN or PROD"),
        ("REAL", "INT", "Use REAL"),
        ("TRIAN 0 1 2", "SIGM 1 2", "Use TRIAN or TRAPE or GAUSS"),
        ("TRIAN 0 1 2", "5", "found '5' where '(' or a name should be"),
        ("TRIAN 0 1 2", "TRIAN 0 1", "takes 3 numbers, not 2"),
        ("TRIAN 0 1 2", "TRIAN 0 2 1", "Put the lower first"),
        ("TRIAN 0 1 2", "TRIAN 0 1.2.3", "cannot read"),
        ("TRIAN 0 1 2", "TRIAN 0 1 1e999", "too large"),
        ("TRIAN 0 1 2", "TRIAN 0 1 " + "9" * 50_000, "too large"),
        ("TRIAN 0 1 2", "GAUSS 1 1e-300", "must be above 0"),
        ("(3, 1)", "(3, 1.5)", "from 0 to 1"),
        ("TERM medium", "TERM LOW", "'LOW' is given twice"),
        ("FUZZIFY similarity", "FUZZIFY other", "'other' is not known"),
        ("    dissimilarity :", "spare : REAL; dissimilarity :", "Add a FUZZIFY block"),
        ("DEFAULT := 0.3", "DEFAULT := NC", "found 'NC' where a number should be"),
        ("(0 .. 1)", "(1 .. 1)", "lower number to a higher"),
        ("IS medium", "IS middling", "Use low or medium or high"),
        ("IF similarity", "IF scale_share", "the input 'scale_share' is not known"),
        ("IS poor", "IS poor WITH 2", "from 0 to 1"),
        ("RULE 5", "/* RULE 5", "close the comment"),
        ("RULE 5", "\x1b[2J", r"cannot read '\x1b[2J"),
        ("END_FUNCTION_BLOCK", "END_FUNCTION_BLOCK FUNCTION_BLOCK", "the end of the file"),
        ("IF similarity", "IF " + "NOT " * 5000 + "similarity", "nests over 100 deep"),
    ],
    ids=lambda text: text[:20],
)
def test_anything_else_is_refused_with_its_line(old, new, message):
    line = OURS[: OURS.index(old)].count("\n") + 1
    with pytest.raises(SurepickError, match=f"^my.fcl, line {line}: .*{re.escape(message)}"):
        parse(OURS.replace(old, new, 1), "my.fcl")


@pytest.mark.parametrize(
    ("condition", "usable"),
    [
        ("(" * 10_000 + "similarity IS low" + ")" * 10_000, True),
        (" OR ".join(["similarity IS low"] * 2000), True),
        ("NOT " * 99 + "similarity IS low", True),
        ("(similarity IS low OR " * 2000 + "similarity IS low" + ")" * 2000, False),
        ("(" * 20_000, False),
        ("(* " * 50_000, False),
        ("1" * 150_000 + "x", False),
        ("x" * 150_000 + " IS low", False),
    ],
    ids=lambda value: str(value)[:20],
)
def test_deep_and_long_conditions(condition, usable):
    assert survives(OURS.replace("similarity IS low", condition, 1)) == usable


def test_text_cut_short_anywhere_is_refused():
    assert not any(survives(OURS[:end]) for end in range(0, len(OURS.strip()), 23))


WORDS = re.findall(r"\s+|[\w.]+|\S", OURS)
numbers = st.one_of(
    st.integers(-2, 6), st.floats(-1e12, 1e12), st.floats(-1e-9, 1e-9), st.floats(0, 1)
)


@settings(max_examples=200)
@given(
    st.dictionaries(
        st.sampled_from([at for at, word in enumerate(WORDS) if word.strip()]),
        st.sampled_from(["", *sorted(set(WORDS))]) | st.text(max_size=4) | st.floats().map(str),
        min_size=1,
        max_size=3,
    )
)
def test_mangled_text_never_crashes(edits):
    survives("".join(edits.get(at, word) for at, word in enumerate(WORDS)))


def ascending(size):
    return st.lists(numbers, min_size=size, max_size=size).map(sorted)


shapes = st.one_of(
    ascending(3).map(lambda corners: "TRIAN {} {} {}".format(*corners)),
    ascending(4).map(lambda corners: "TRAPE {} {} {} {}".format(*corners)),
    st.builds("GAUSS {} {}".format, numbers, st.floats(1e-12, 1e12)),
    ascending(3).map(lambda corners: "({}, 1) ({}, 0) ({}, 0.5)".format(*corners)),
)
conditions = st.recursive(
    st.sampled_from(["similarity IS low", "similarity IS NOT high", "dissimilarity IS no"]),
    lambda inner: (
        st.builds("({} {} {})".format, inner, st.sampled_from(["AND", "or"]), inner)
        | inner.map("NOT {}".format)
    ),
    max_leaves=6,
)


@settings(max_examples=60)
@given(st.data())
def test_generated_rules_always_give_a_table(data):
    text = re.sub(r"(TERM \w+ := )[^;]+", lambda term: term[1] + data.draw(shapes), OURS)
    text = re.sub(r"IF .* THEN", lambda _: f"IF {data.draw(conditions)} THEN", text)
    for optional in ("RANGE := (0 .. 1);", "DEFAULT := 0.3;"):
        text = text.replace(optional, data.draw(st.sampled_from([optional, ""])))
    text = text.replace("scale_share", data.draw(st.sampled_from(["scale_share", "rating"])))
    assert survives(text.replace("MIN", data.draw(st.sampled_from(["MIN", "PROD"]))))
