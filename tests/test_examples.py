"""Every file in examples/ runs, and shows what it says it shows."""

import re
import runpy
from pathlib import Path

import pytest

EXAMPLES = sorted((Path(__file__).parents[1] / "examples").glob("*.py"))
SHOWS = {
    "own_channel": lambda errors: errors[1] == pytest.approx(errors[0], rel=0.5),  # table against symbol
    "own_perceptor": lambda errors: errors[0] > errors[1] > errors[2],  # at focus 0, 1 and 2
    "own_recording": lambda errors: errors[2] > 0.02 > 0.001 > errors[3],  # focus 1 ends the outage
}


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_example_runs(path, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(path), run_name="__main__")
    errors = [float(error) for error in re.findall(r"error (?:rate )?(\d\S+)", capsys.readouterr().out)]
    if path.stem in SHOWS:
        assert SHOWS[path.stem](errors), errors
