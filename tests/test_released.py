"""Files that release 0.1.0 stored still open, with the same results. Never regenerate them."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from lbmsolve import export_csv, read_results, run_batch, save_machine, translate
from tests import naive

RELEASED = Path(__file__).parent / "released"


def nixon_cost(nixon, republican, quaker, pacifist):
    heavy = (nixon and not republican) + (nixon and not quaker)
    return 1000 * heavy + 10 * ((republican and pacifist) + (quaker and not pacifist))


def test_the_machine_is_the_one_that_we_write_now(tmp_path):
    save_machine(translate(RELEASED / "nixon.lbm"), tmp_path / "now.npz")
    with np.load(RELEASED / "nixon.npz") as stored, np.load(tmp_path / "now.npz") as now:
        assert set(stored) == set(now)
        for name in stored:
            np.testing.assert_array_equal(now[name], stored[name], strict=True)


def test_the_machines_energy_follows_the_cost():
    from scipy.sparse import csr_array

    with np.load(RELEASED / "nixon.npz") as stored:
        matrix = csr_array((stored["data"], stored["indices"], stored["indptr"]), stored["shape"])
        for values in naive.assignments(4):
            x = np.array(values, float)
            hidden = np.maximum(matrix @ x + stored["hidden_bias"], 0).sum()
            energy = stored["offset"] - stored["visible_bias"] @ x - hidden
            assert energy == -0.5 * (2020 - nixon_cost(*values))


def test_batch_results_open_and_export(tmp_path):
    cover, dating = read_results(RELEASED / "results.jsonl")
    assert (cover["status"], cover["cost"]) == ("OPTIMUM FOUND", 21)
    assert [each["probability"] for each in dating["answers"]] == pytest.approx([5 / 12, 5 / 6])
    export_csv(RELEASED / "results.jsonl", tmp_path / "table.csv")
    first, second = csv.DictReader((tmp_path / "table.csv").read_text().splitlines())
    assert (first["file"], first["cost"]) == ("cycle-cover.wcnf", "21")
    assert second["answers"].startswith("lonely(subj: jack1) = 0.41666")


def test_a_batch_resumes_and_agrees_with_a_fresh_one(tmp_path):
    folder = shutil.copytree(RELEASED, tmp_path / "released")
    files = [folder / "cycle-cover.wcnf", folder / "dating.qbbn"]
    assert run_batch(files, folder / "results.jsonl").skipped == 2
    assert (folder / "results.jsonl").read_bytes() == (RELEASED / "results.jsonl").read_bytes()

    run_batch(files, folder / "fresh.jsonl", jobs=1)
    fresh = {line["path"]: line for line in read_results(folder / "fresh.jsonl")}
    for stored in read_results(RELEASED / "results.jsonl"):
        now = fresh[stored["path"]]
        for key in ("command", "status", "cost", "log_evidence", "sha256"):
            assert now.get(key) == pytest.approx(stored.get(key))
        for old, new in zip(stored.get("answers", ()), now.get("answers", ()), strict=True):
            assert new["probability"] == pytest.approx(old["probability"])


def test_a_model_saved_whole_after_use_opens():
    torch = pytest.importorskip("torch")
    layer = torch.load(RELEASED / "layer.pt", weights_only=False)
    found = layer.infer(torch.full((4,), 0.3))
    assert found.tolist() == pytest.approx([0.1648, 0.4176, 0.4176, 0.3758], abs=1e-4)


def test_a_layers_state_loads():
    torch = pytest.importorskip("torch")
    from lbmsolve.learn.torch import LogicLayer

    stored = json.loads((RELEASED / "nixon.layer.json").read_text())
    state = {key: torch.tensor(value, dtype=torch.uint8) for key, value in stored.items()}
    layer = LogicLayer(RELEASED / "nixon.lbm", confidence=1, epsilon=0.25)
    layer.load_state_dict(state)
    assert (layer.confidence, layer.epsilon) == (5, 0.5)
    rows = torch.tensor(list(naive.assignments(4)), dtype=torch.float64)
    assert torch.equal(layer(rows), LogicLayer(RELEASED / "nixon.lbm")(rows))
