"""An output is whole, and replaces no file that was read or that the user did not name."""

import lzma
import resource
import subprocess
import tempfile

import pytest

from lbmsolve import LbmError, UsageError, export_csv, run_batch, sat
from lbmsolve.support.files import read_blocks
from tests import naive
from tests.command import LBMSOLVE, lbmsolve
from tests.waiting import TIMEOUT

CONFLICT = "p cnf 1 2\n1 0\n-1 0\n"


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz", "zst", "lzma"])
def test_a_proof_is_compressed_as_its_name_asks(tmp_path, suffix):
    sat(clauses := naive.pigeons(4), proof=(path := tmp_path / f"p.{suffix}"))
    text = "".join(read_blocks(path))
    assert naive.refutes(clauses, text)
    assert path.read_bytes() != text.encode()


def test_a_proof_cut_short_in_the_temporary_folder_fails_the_run():
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))

    # The limit does not apply to the pipe that gets the proof.
    arguments = "sat", "instances/pigeons.cnf", "--proof", "/dev/stdout"
    done = lbmsolve(*arguments, preexec_fn=limit_files)
    assert (done.returncode, done.stdout) == (1, "")
    assert "was cut short" in done.stderr


def test_a_proof_with_no_temporary_folder_fails_the_run(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "gone"))
    with pytest.raises(LbmError, match="no proof was written"):
        sat(naive.pigeons(4), proof=tmp_path / "p")
    assert not list(tmp_path.iterdir())


def test_a_proofs_clauses_replace_no_other_file(tmp_path):
    proof, beside = tmp_path / "plan", tmp_path / "plan.cnf"
    for _ in range(2):  # The same run again finds its own clauses there.
        assert sat([[1]], assume=[-1], proof=proof).status == "UNSATISFIABLE"
        assert beside.read_text() == CONFLICT
    proof.unlink()
    with pytest.raises(UsageError, match="would overwrite"):
        sat([[2]], assume=[-2], proof=proof)
    assert (beside.read_text(), proof.exists()) == (CONFLICT, False)
    assert sat(beside, proof=proof).status == "UNSATISFIABLE"
    assert beside.read_text() == CONFLICT


@pytest.mark.parametrize(("command", "flag"), [("sat", "--proof"), ("translate", "-o")])
def test_the_input_survives_under_any_name(tmp_path, command, flag):
    (path := tmp_path / "a.cnf").write_text(CONFLICT)
    (tmp_path / "soft").symlink_to(path)
    (tmp_path / "hard").hardlink_to(path)
    for name in ("soft", "hard"):
        assert lbmsolve(command, path, flag, tmp_path / name).returncode == 2
    with path.open() as stdin:
        arguments = [*LBMSOLVE, command, "-", flag, path]
        done = subprocess.run(
            arguments, stdin=stdin, capture_output=True, check=False, timeout=TIMEOUT
        )
    assert (done.returncode, path.read_text()) == (2, CONFLICT)


def test_a_plot_does_not_replace_the_proof(tmp_path):
    both = tmp_path / "p.png"
    assert lbmsolve("sat", "-", "--proof", both, "--plot", both, stdin=CONFLICT).returncode == 2


def test_a_log_behind_dev_stdout_is_kept(tmp_path):
    (log := tmp_path / "log").write_text("earlier\n")
    with log.open("a") as stdout:
        arguments = [*LBMSOLVE, "generate", "mn", "-m", "1", "-n", "1", "-o", "/dev/stdout"]
        subprocess.run(arguments, stdout=stdout, check=True, timeout=TIMEOUT)
    assert log.read_text().startswith("earlier\n# M = 1")


def test_a_batch_lists_lzma_and_compresses_its_table(tmp_path):
    (tmp_path / "a.cnf.lzma").write_bytes(lzma.compress(CONFLICT.encode(), lzma.FORMAT_ALONE))
    results, table = tmp_path / "r.jsonl", tmp_path / "r.csv.xz"
    assert run_batch(tmp_path, results, csv=table).counts == {"UNSATISFIABLE": 1}
    export_csv(results, table)
    assert b'"UNSATISFIABLE"' in lzma.decompress(table.read_bytes())


def test_a_batchs_table_does_not_replace_one_that_rules_load(tmp_path):
    (table := tmp_path / "runs.csv").write_text(text := "file,command,status\na,b,c\n")
    (rules := tmp_path / "r.qbbn").write_text('load run from "runs.csv"\n')
    with pytest.raises(UsageError, match="overwrite"):
        run_batch(rules, tmp_path / "r.jsonl", csv=table)
    assert table.read_text() == text
