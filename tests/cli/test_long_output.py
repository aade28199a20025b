"""Output that is written a part at a time reads as one whole, and is never all held."""

import json
import tracemalloc

import numpy as np

from lbmsolve import Network, Result, Status, translate
from lbmsolve.formats.json_text import json_object, json_pieces
from lbmsolve.solve.fields import result_fields
from tests.command import lbmsolve


def fields(values):
    return result_fields(Result(Status.SATISFIABLE, 0, 0.0, "proven", values), "sat", 0.0)


def test_an_assignment_in_json():
    for count in (0, 1, 1 << 15, 100_001):
        values = np.arange(count) % 3 == 0
        expected = [n + 1 if value else -n - 1 for n, value in enumerate(values)]
        assert json.loads(json_object(fields(values)))["assignment"] == expected


def test_a_long_assignment_is_not_held_as_text():
    values = np.zeros(3_000_000, bool)
    tracemalloc.start()
    length = sum(map(len, json_pieces(fields(values))))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < length / 5


def test_a_long_translation_lists_every_unit(tmp_path):
    lines = (f'{n % 7 + 1}.5: a{n} & ~"b\\ {n % 9}%s" -> c{n % 50}\n' for n in range(6000))
    (path := tmp_path / "long.lbm").write_text("".join(lines))
    machine = translate(path)
    names = [f'"{name}"' if " " in name else name for name in machine.names]
    expected = [
        {
            "conjunction": " & ".join("~" * (x < 0) + names[abs(x) - 1] for x in literals),
            "literals": literals,
            "weight": weight,
            "bias": bias,
            "line": line,
        }
        for literals, weight, bias, line in machine.units()
    ]
    assert len(expected) > 1 << 14
    assert json.loads(lbmsolve("translate", path, "--json").stdout)["units"] == expected
    rows = [row.split(None, 4) for row in lbmsolve("translate", path).stdout.splitlines()[3:]]
    assert [(float(row[3]), row[4]) for row in rows] == [
        (unit["bias"], unit["conjunction"]) for unit in expected
    ]


def test_simulated_worlds_in_json():
    rules = "0.3: a\n0.5: a -> b"
    done = lbmsolve("simulate", "-", "-n", 300_000, "--missing", 0.2, "--json", stdin=rules)
    worlds = np.array(json.loads(done.stdout)["worlds"], float)
    expected = Network.parse(rules).simulate(300_000, missing=0.2).values
    assert (np.nan_to_num(worlds, nan=-1) == expected).all()
    assert np.isnan(worlds).any()
