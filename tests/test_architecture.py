"""Imports flow one way, and starting up loads nothing heavy."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PUBLIC = (
    "spec",
    "_support.checks",
    "_support.storage",
    "_support.kernels",
    "cells",
    "control.rules",
    "radio.rules",
    "selection.rules",
)


def imports(folder):
    """Every (file, imported name) under `folder`, those inside functions included."""
    for path in (ROOT / folder).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                yield from ((path.name, alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                assert not node.level, f"{path} has a relative import, which this check cannot follow"
                yield from ((path.name, f"{node.module}.{alias.name}") for alias in node.names)


def within(name, packages):
    return any(f"{name}.".startswith(f"{package}.") for package in packages)


@pytest.mark.parametrize(
    ("folder", "barred"),
    [
        ("cds_gym", ["cds_agents", "cds_experiments"]),
        ("cds_gym/control", ["cds_gym.fiber", "cds_gym.ngnle"]),
        ("cds_gym/perception", ["cds_gym.control", "cds_gym.fiber", "cds_gym.ngnle", "gymnasium"]),
        ("agents", ["cds_experiments"]),
    ],
)
def test_a_layer_imports_none_above_it(folder, barred):
    found = list(imports(folder))
    assert found
    assert [pair for pair in found if within(pair[1], barred)] == []


def test_agents_import_only_public_rules_and_pure_tools():
    used = [pair for pair in imports("agents") if within(pair[1], ["cds_gym"])]
    assert used
    assert [pair for pair in used if not within(pair[1], [f"cds_gym.{name}" for name in PUBLIC])] == []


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
