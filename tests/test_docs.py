"""The examples on the general pages run, and every link between pages leads somewhere."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("page", ["docs/python.md", "docs/solving.md"])
def test_examples_run(page, tmp_path):
    (tmp_path / "instances").symlink_to(ROOT / "instances")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    examples = re.findall(r"```(python|sh)\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    assert examples
    for language, code in examples:
        runner = [sys.executable] if language == "python" else ["sh", "-e"]
        subprocess.run(
            [*runner, "-c", code], cwd=tmp_path, env=os.environ | {"PATH": path}, check=True
        )


def test_links_lead_to_files():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for target in re.findall(r"\]\(([\w./-]+)[#)]", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
