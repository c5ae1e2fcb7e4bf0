"""compare, run, evaluate and list, as a user types them."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from cds_agents import AGENTS
from cds_experiments.files import parse_settings, read_experiment
from cds_gym import ENV_IDS

QUICK = "--steps", 100, "--seeds", 1, "--episodes", 3, "--jobs", 1
NASTY = "=<b>$x^$_&\\"
FILE = f"""
title = "<script>alert(1)</script>"
steps = 1e3
seeds = 2
test_episodes = 8

[[environments]]
id = "FiberOFDM-v0"
label = "../fibre"
settings = {{ cycles = 32 }}
variants.shifted = {{ scenario = "shifted" }}

[[environments]]
id = "FiberOFDM-v0"
label = "careful"
settings = {{ cycles = 32, outage_cost = 2 }}

[[agents]]
name = "fixed"

[[agents]]
name = "random"
label = '{NASTY}'
test_episodes = 6
environments = ["../fibre"]
"""


def test_compare_ends_with_the_table_the_report_and_tensorboard(cli):
    Path("tuned.toml").write_text("[fixed]\nepisodes = 2\n[ppo]\ngamma = 0.5\n")
    code, printed = cli(
        "compare", "CartPole-v1", "--agents", "fixed, mine:Leaner", "--settings", "tuned.toml", *QUICK
    )
    (folder,) = Path("runs").iterdir()
    first, *_, report, board = printed.splitlines()
    assert code == 0 and re.search(r"mine:Leaner +1 +3 +100 ", printed)
    assert report.split()[-1] == str(folder / "report.html")
    assert first == board and board.endswith(f"--logdir {folder / 'tensorboard'} --host 127.0.0.1")
    assert {"agent", "seed", "train_steps", "mean_return", "oracle_share"} <= {
        *pd.read_csv(folder / "results.csv")
    }
    page = (folder / "report.html").read_text()
    assert "episodes=2" in page and "oracle share" not in page and "Outage" not in page


def test_an_experiment_file_gives_the_full_report_and_labels_stay_text(cli):
    Path("all.toml").write_text("\ufeff" + FILE, encoding="utf-8", newline="\r\n")
    code, printed = cli("run", "all.toml", "--out", "out", "--jobs", 1)
    assert code == 0 and NASTY in printed and "On ../fibre, fixed " in printed
    page = Path("out/report.html").read_text(encoding="utf-8")
    assert "<b>" not in page and "<script" not in page and "=&lt;b&gt;$x^$_&amp;\\" in page
    assert not re.search(r'(src|href)="(https?:)?//', page)
    for part in (
        "Overview",
        "../fibre (shifted)",
        "Learning",
        "Outage against net rate",
        "Recovery",
        "decision (µs)",
    ):
        assert part in page
    for link in re.findall(r'href="([^#"]+)"', page):
        assert Path("out", link).stat().st_size
    assert sorted(path.name for path in Path().iterdir()) == ["all.toml", "mine.py", "out"]
    runs = pd.read_csv("out/results.csv").fillna({"variant": ""})
    assert set(runs["agent"]) == {"fixed", f"'{NASTY}"}
    first = pd.read_csv("out/episodes.csv").query("env == 'careful' and seed == 0")
    share = runs.query("env == 'careful' and seed == 0")["oracle_share"].item()
    assert share == pytest.approx(first["return"].sum() / first["oracle_return"].sum())

    # Replayed with the variant's settings, the saved agents give the variant's stored scores.
    arguments = "--env", "../fibre", "--agents", "fixed", "--set", "scenario=shifted", "--jobs", 1
    assert cli("evaluate", "out", *arguments, "--episodes", 5)[0] == 0
    replayed = pd.read_csv(next(Path("out/evaluations").rglob("*.csv")))
    stored = pd.read_csv("out/episodes.csv").query("env == '../fibre' and agent == 'fixed' and episode < 5")
    assert replayed["return"].tolist() == stored[stored["variant"] == "shifted"]["return"].tolist()
    assert replayed["stored_return"].tolist() == stored[stored["variant"].isna()]["return"].tolist()


def test_evaluate_imports_only_what_the_command_line_names(cli):
    from cds_experiments.experiment import AgentSpec, EnvSpec, Experiment, run_experiment
    from cds_experiments.runner.records import Record

    run_experiment(Experiment([EnvSpec("CartPole-v1")], [AgentSpec("mine:Leaner")], 40, 2, 2), "out", jobs=1)
    del sys.modules["mine"]
    Path("imported").unlink()
    assert "add --import mine:Leaner" in cli("evaluate", "out")[0]

    path = min(Path("out/runs").rglob("*.npz"))
    original = path.read_bytes()
    for env in (
        {"id": "mine:CartPole-v1"},
        {"settings": {"channel": "mine:"}},
        {"settings": {"a": {"b": ["mine:c"]}}},
    ):
        record = Record.load(path)
        record.identity["env"] |= env
        record.identity["agent"]["name"] = "random"
        record.save(path)
        assert "add --import mine:" in cli("evaluate", "out")[0]
        path.write_bytes(original)
    assert not Path("imported").exists()

    code, printed = cli("evaluate", "out", "--import", "mine:Leaner")
    assert code == 0 and "+0.0% [+0.0%, +0.0%]" in printed


def test_the_example_agent_beats_random(cli):
    from cds_experiments.experiment import AgentSpec, EnvSpec, Experiment, run_experiment

    shutil.copy(Path(__file__).parents[3] / "examples" / "own_agent.py", ".")
    agents = [AgentSpec("own_agent:Climber"), AgentSpec("random")]
    results = run_experiment(
        Experiment([EnvSpec("FiberOFDM-v0")], agents, 2000, 3, 30, "validation"), "out", jobs=1
    )
    assert results.standings[0].ranking.beaten_by("own_agent:Climber") == ["random"]


def test_list_shows_every_environment_and_agent(cli):
    code, printed = cli("list")
    assert code == 0 and {*ENV_IDS, *AGENTS} <= set(printed.splitlines()) and "scenario=drifting" in printed


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["Nowhere-v0"], "cannot make Nowhere-v0"),
        (["--agents", "pop"], "no agent 'pop'; choose from cds"),
        (["--agents", ","], "agents must be a list of at least one"),
        (["--agents", "mine:Missing"], "cannot import 'mine:Missing'"),
        (["--agents", "mine:np"], "must be a class with a predict method"),
        (["--steps", "-1"], "steps must be a whole number from 0"),
        (["--seeds", "0"], "seeds must be a whole number from 1"),
        (["--episodes", str(10**12)], "test_episodes must be a whole number from 1 to 100,000"),
        (["--jobs", "0"], "jobs must be a whole number from 1"),
        (["--set", "scenario"], "must be KEY=VALUE"),
        (["--set", "link={spans=2}", "--set", "link.spans=3"], "link.spans is set twice, to 2 and to 3"),
        (["--agents", "pop", "--agents", "random", "--steps", "1e3"], "no agent 'pop'"),
        (["--set", "scenario=moon"], "scenario must be one of"),
        (["--set", "outage_cost=nan"], "cannot be stored"),
        (["CartPole-v1", "--set", "colour=red"], "colour"),
        (["CartPole-v1", "--agents", "cds"], "cds on CartPole-v1"),
        (["Pendulum-v1", "--agents", "dqn"], "needs Discrete actions"),
        (["AlgorithmSelection-v0", "--set", "split=train"], "sets an environment's split itself"),
        (["--settings", "absent.toml"], "absent.toml"),
        (["--settings", "mine.py"], "mine.py is not TOML"),
        (["--out", "."], "holds other files"),
        (["--out", "mine.py"], "mine.py"),
    ],
)
def test_bad_input_gets_one_line_and_makes_no_folder(cli, arguments, message):
    error, _ = cli("compare", *arguments)
    assert error.startswith("error: ") and message in error and "\n" not in error
    assert not Path("runs").exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", r"at least one \[\[environments\]\]"),
        ("environments = ['a']\n[agents]\nname = 'b'", r"\[\[agents\]\] table, in double brackets"),
        (
            "Steps = 1\nenvironments = ['a']\nagents = ['b']",
            "Steps: there is no such key",
        ),
        ("environments = ['a']\nagents = ['b', {label = 'c'}]", "agents number 2 name: this key is missing"),
        ("environments = ['a']\nagents = ['b', {name = 'c', label = 'B'}]", "give each its own label"),
        (
            "environments = ['a']\nagents = [{name = 'b', environments = ['c']}]",
            "must be one of 'a', not 'c'",
        ),
        (
            "environments = ['a']\nagents = [{name = 'b', steps = '1k'}]",
            "steps: Input should be a valid integer",
        ),
        ("environments = ['a']\nagents = [{name = 'b', label = 3}]", "label: Input should be a valid string"),
        ("environments = ['a']\nagents = [{name = 'b', environments = 'a'}]", "number 1 environments: "),
        ("environments = ['a']\nagents = [{name = 'b', label = ' '}]", "names that are not empty"),
        (
            "environments = [{id = 'a', variants = {b = 1}}]\nagents = ['b']",
            "variants b: Input should be a valid dictionary",
        ),
        ("environments = [{id = 'a', settings = {b = 2020-01-01}}]\nagents = ['b']", "cannot be stored"),
        ("steps = 1,000", "is not TOML in UTF-8.*line 1"),
    ],
)
def test_a_bad_experiment_file_is_named_with_the_cause(tmp_path, text, message):
    (tmp_path / "bad.toml").write_text(text)
    with pytest.raises(ValueError, match=rf"bad\.toml.*{message}"):
        read_experiment(tmp_path / "bad.toml")


def test_set_reads_values_as_toml_or_else_as_text():
    pairs = [
        "a=3",
        "b = 1e-2",
        "c=True",
        "d=false",
        "e=paper",
        "f={spans=2}",
        "g=[1,2]",
        'h="3"',
        "i=my é=1.csv",
    ]
    expected = {
        "a": 3,
        "b": 0.01,
        "c": True,
        "d": False,
        "e": "paper",
        "f": {"spans": 2},
        "g": [1, 2],
        "h": "3",
    }
    assert parse_settings(pairs) == expected | {"i": "my é=1.csv"}


@pytest.mark.parametrize(
    ("pairs", "value"),
    [
        (["a=.5"], 0.5),
        (["a=-.5e-1"], -0.05),
        (["a=5."], 5.0),
        (["a=1e3"], 1000),
        (["a=2.5E3"], 2500),
        (["a=[.1, 2.]"], [0.1, 2.0]),
        (["a={b=.5, c=True, d='.5 True'}"], {"b": 0.5, "c": True, "d": ".5 True"}),
        (["a=.5.csv"], ".5.csv"),
        (["a=007"], "007"),
        (["a={b=1}", "a={c={d=2}}", "a.c.e=3", "a.b=1"], {"b": 1, "c": {"d": 2, "e": 3}}),
    ],
)
def test_set_reads_numbers_as_people_write_them_and_merges_tables(pairs, value):
    assert repr(parse_settings(pairs)) == repr({"a": value})


def test_every_command_finds_modules_in_the_current_folder(cli):
    error, _ = cli("calibrate", "NGNLE-v0", "--set", "channel=mine:np")
    assert "channel must be" in error and Path("imported").exists()


def test_a_name_that_the_output_cannot_encode_is_escaped(tmp_path):
    command = [sys.executable, "-c", "from cds_experiments.cli import main; main()", "compare"]
    command += [*map(str, QUICK), "--agents", "aimd", "--out", tmp_path / "結果"]
    done = subprocess.run(command, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert done.returncode == 0, done.stderr
    assert rb"\u7d50\u679c" in done.stdout
