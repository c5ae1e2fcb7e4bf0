"""The layout of docs/architecture.md: imports flow one way, and the runner knows no environment."""

import ast
import graphlib
import re
import subprocess
import sys
from collections import Counter
from functools import cache
from pathlib import Path

import gymnasium as gym
import pytest

from cds_gym import ENV_IDS

ROOT = Path(__file__).parents[1]
PACKAGES = ROOT / "cds_gym", ROOT / "agents/cds_agents", ROOT / "experiments/cds_experiments"
FILES = {
    ".".join(path.relative_to(package.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for package in PACKAGES
    for path in package.rglob("*.py")
}


def under(package, names):
    return [f"{package}.{name}" for name in names.split()]


SHARED = ["cds_gym", *under("cds_gym", "_support spec task")]
PUBLIC = [*SHARED, *under("cds_gym", "cells control.rules radio.rules selection.rules wdm.env.rules")]
AGENT_BASE = [*PUBLIC, "cds_agents", *under("cds_agents", "agent training spaces")]
GENERAL = [
    *SHARED,
    "cds_gym.sb3",
    "cds_agents",
    *under("cds_agents", "agent training spaces adapters tuned rl"),
]
# What each folder may import of ours, besides itself. A bare package name stands for its `__init__` alone.
MAY_IMPORT = {
    "cds_gym._support": [],
    "cds_gym.cells": ["cds_gym._support"],
    "cds_gym.perception": under("cds_gym", "_support cells"),
    "cds_gym.control": [*SHARED, "cds_gym.perception"],
    "cds_gym.fiber.solver": under("cds_gym", "_support fiber.link"),
    "cds_gym.fiber": [*SHARED, "cds_gym.control"],
    "cds_gym.wdm": [*SHARED, "cds_gym.fiber"],
    "cds_gym.ngnle": [*SHARED, *under("cds_gym", "control perception")],
    "cds_gym.radio": SHARED,
    "cds_gym.selection": SHARED,
    **dict.fromkeys(under("cds_agents", "baselines rl link radio selection scann"), AGENT_BASE),
    "cds_agents.wdm": [*AGENT_BASE, "cds_agents.rl"],
    "cds_experiments.analysis": [],
    "cds_experiments.runner": [*GENERAL, "cds_experiments.analysis"],
    "cds_experiments.report": [*GENERAL, *under("cds_experiments", "analysis runner taguchi")],
    "cds_experiments.suite": [*GENERAL, *under("cds_experiments", "analysis runner report")],
}


@cache
def nodes(module):
    return list(ast.walk(ast.parse(FILES[module].read_text(encoding="utf-8"))))


@cache
def imports(module):
    """The modules that `module` imports: in functions and for type checkers too."""
    found = set()
    for node in nodes(module):
        if isinstance(node, ast.Import):
            found |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{module} has a relative import, which this check cannot follow"
            names = (f"{node.module}.{alias.name}" for alias in node.names)
            found |= {name if name in FILES else node.module for name in names}
    return found


def within(name, folders):
    return any(name == folder or name.startswith(f"{folder}.") for folder in folders)


def strays(folder, allowed):
    """The imports of our own modules from within `folder` that lead neither there nor to `allowed`."""
    modules = [module for module in FILES if within(module, [folder])]
    assert modules
    folders = [folder, *(name for name in allowed if "." in name)]
    used = ((module, name) for module in modules for name in imports(module) & FILES.keys())
    return [(module, name) for module, name in used if name not in allowed and not within(name, folders)]


@pytest.mark.parametrize("folder", MAY_IMPORT)
def test_a_folder_imports_only_those_below_it(folder):
    assert strays(folder, MAY_IMPORT[folder]) == []


def test_environments_know_no_agent_and_agents_only_public_rules():
    assert strays("cds_gym", []) == []
    assert strays("cds_agents", PUBLIC) == []


def test_no_import_runs_in_a_circle():
    graphlib.TopologicalSorter({module: imports(module) & FILES.keys() for module in FILES}).prepare()


def test_a_folder_holds_about_fifteen_modules_at_most():
    sizes = Counter(path.parent for path in FILES.values() if path.name != "__init__.py")
    assert {folder: size for folder, size in sizes.items() if size > 16} == {}


def test_two_classes_share_a_name_only_where_the_manual_shows_both():
    classes = Counter(
        node.name for module in FILES for node in nodes(module)[0].body if isinstance(node, ast.ClassDef)
    )
    assert {name: count for name, count in classes.items() if count > 1} == {"Scenario": 3}


def test_one_file_uses_the_compilers_internals():
    internals = ["llvmlite", "numba.core"]
    users = [module for module in FILES if any(within(name, internals) for name in imports(module))]
    assert users == ["cds_gym._support.lanes"]


def test_the_runner_and_the_report_name_no_environment_and_none_of_its_info():
    keys = set()
    for env_id in ENV_IDS:
        env = gym.make(env_id)
        keys |= {*env.reset(seed=0)[1], *env.step(env.action_space.sample())[4]}
    keys.remove("right")  # also an alignment
    words = [env_id.partition("-")[0] for env_id in ENV_IDS] + [
        "fibre",
        "fiber",
        "outage",
        "reroute",
        "focus",
    ]
    for module in FILES:
        if within(module, under("cds_experiments", "runner analysis report")):
            assert not re.findall("|".join(words), FILES[module].read_text(encoding="utf-8"), re.I), module
            texts = [node.value for node in nodes(module) if isinstance(node, ast.Constant)]
            assert not keys & {text.rpartition("/")[2] for text in texts if isinstance(text, str)}, module


@pytest.mark.parametrize(
    ("code", "barred"),
    [
        (
            "import cds_gym, gymnasium as gym\nfor id in cds_gym.ENV_IDS: gym.make(id)",
            ["torch", "matplotlib", "pandas", "sklearn"],
        ),
        ("import cds_experiments.cli", ["numpy", "torch", "matplotlib", "pandas"]),
    ],
)
def test_starting_up_loads_nothing_heavy(code, barred):
    script = f"{code}\nimport sys\nprint(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert set(barred) & set(loaded.split()) == set()
