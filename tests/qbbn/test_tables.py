"""Totals, repeated headers, remarks and ids in tables of facts and of worlds."""

import pytest

from lbmsolve.qbbn.api import Network
from lbmsolve.support.errors import InputError

RULES = 'load ill from "f.csv"\nquery ill(who: x) for x: person\n'
FACTS = "who: person,probability\nann,0.5\nbob,0.2\n"
NAMES = "who: person\nann\nbob\n"


def loaded(table, folder, rules=RULES):
    (folder / "f.csv").write_text(table, "utf-8")
    return {a.query: a.probability for a in Network.parse(rules, folder).query().answers}


@pytest.mark.parametrize(
    "table",
    [
        FACTS + "Total,0.7\n",
        FACTS + "SUM,70%\n",
        FACTS + "All,0.7\n",
        FACTS + "Total:,\n",
        FACTS + "Total (2 people),2\n",
        "who: person,probability\nann,0.5\nSubtotal,0.5\nbob,0.2\nGrand Total,0.35\n",
        "who: person,probability\nann,0.5\nwho: person,probability\nbob,0.2\n",
        "who: person,probability\nann,0.5\nWho,Probability\nbob,0.2\n",
        "who: person,Notes,probability\nann,,0.5\nbob,Total,0.2\n",
        'who: person;probability;comment\nann;0,500;"rang; twice"\nbob;20 %;\n',
    ],
)
def test_facts_among_extras(table, tmp_path):
    assert loaded(table, tmp_path) == pytest.approx({"ill(who: ann)": 0.5, "ill(who: bob)": 0.2})


def test_a_repeated_header_in_one_column(tmp_path):
    assert len(loaded(NAMES + "who: person\ncat\n", tmp_path)) == 3


@pytest.mark.parametrize("name", ["Total", "All", "sum", "who", "North Total"])
def test_a_row_that_may_be_an_entity_is_settled_by_declaring_it(name, tmp_path):
    with pytest.raises(InputError, match=r"f\.csv:4: .*delete the row, or declare it"):
        loaded(f"{NAMES}{name}\n", tmp_path)
    assert len(loaded(f"{NAMES}{name}\n", tmp_path, f'{RULES}entity "{name}": person')) == 3


def test_words_that_only_resemble_totals_are_entities(tmp_path):
    assert len(loaded("who: person\nall\nTotalEnergies\nSummer\nann\n", tmp_path)) == 4


@pytest.mark.parametrize("twin", ["ann.", "\uff41\uff4e\uff4e"])
def test_near_twins_stay_distinct_with_a_warning(twin, tmp_path):
    assert len(loaded(f"{NAMES}{twin}\n", tmp_path)) == 3
    assert "are different entities" in Network.parse(RULES, tmp_path).warnings[0]


def test_a_role_with_the_name_of_remarks_is_kept(tmp_path):
    (tmp_path / "f.csv").write_text("who: person,note\nann,c\n")
    rules = 'entity c, d: pitch\nload sings from "f.csv"\n'
    for more in ("", "query sings(who: ann, note: d)"):
        assert (
            Network.parse(rules + more, tmp_path).query("sings(who: ann, note: c)").answers[-1][1]
        )


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (FACTS.replace("probability", "probabilty"), "the rules use ill"),
        (FACTS + "Total,0.4\n", "may be an entity"),
        (FACTS + "cat,$0.40\n", "must be a number from 0 to 1"),
        (FACTS + 'cat,"1,234"\n', "must be a number from 0 to 1"),
    ],
)
def test_doubtful_facts_are_errors(table, message, tmp_path):
    with pytest.raises(InputError, match=message):
        loaded(table, tmp_path)


def fitted(table, folder):
    (folder / "w.csv").write_text(table)
    return Network.parse("?: a\n0.5: b").fit(folder / "w.csv")


@pytest.mark.parametrize(
    "table",
    [
        "a,b\n1,1\n0,1\na,b\n0,0\n0,1\n",
        "a\n1\n0\na\n0\n0\n",
        "a,b\n1,1\n0,1\n0,0\n0,1\nTotal,1\n",
        "id,a,b\n0,1,1\n1,0,1\n2,0,0\n3,0,1\nTotal,1,3\n",
        "World,a,b\n1,1,1\n2,0,1\n3,0,0\n4,0,1\nGrand total,1,1\n",
        "patient,a,b\nann,1,1\nbob,0,1\ncat,0,0\ndan,0,1\nMean,0.25,0.75\n",
        "a,b,notes\n1,1,\n0,1,Total\n0,0,\n0,1,\n,,checked\n",
        "a,comment,b\n1,,1\n0,,1\n0,,0\n0,,1\n",
    ],
)
def test_worlds_among_extras(table, tmp_path):
    found = fitted(table, tmp_path)
    assert (found.worlds, found.parameters[0].value) == (4, 0.25)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("id,a\n1,1\n2,0\nTotal,1\n", ":4: 'Total' may be a world or a row of totals"),
        ("a,count\n1,30\n0,70\n,5\n", ":2: .*found '30' under count"),
        ("a,note\n1,1\n0,1\n", ":1: column 'note'"),
        ("a,b\n1,1\na,b\n1,2\n", ":4: .*found '2'"),
    ],
)
def test_doubtful_worlds_are_errors(table, message, tmp_path):
    with pytest.raises(InputError, match=message):
        fitted(table, tmp_path)


def test_a_fact_may_spell_the_header(tmp_path):
    rules = 'entity a, b: t\nload e from "f.csv"\nquery e(a: a, b: b)\n'
    assert loaded("a,b\na,b\n", tmp_path, rules) == {"e(a: a, b: b)": 1}


def test_totals_among_the_row_names(tmp_path):
    table = ",who: person,probability\n0,ann,0.5\n1,bob,0.2\nTotal,annbob,0.7\n"
    assert len(loaded(table, tmp_path)) == 2
    (tmp_path / "w.csv").write_text(",a\n0,1\n1,0\n2,0\nTotal,1\n")
    with pytest.raises(InputError, match=":5: 'Total' may be a world or a row of totals"):
        Network.parse("?: a").fit(tmp_path / "w.csv")
