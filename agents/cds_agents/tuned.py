"""The settings that were tuned for each environment, which ship in tuned.toml."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

FILE = Path(__file__).with_name("tuned.toml")
SHORT_STEPS = 30_000


def tuned_settings(
    name: str,
    env_id: str,
    env_settings: Mapping[str, Any],
    steps: int,
    lifelong: bool = False,
    label: str = "",
) -> dict[str, Any]:
    """An agent's tuned settings, from the tables `[env.PROBLEM.BUDGET.agent]`. Either part may be left out.

    Each table that applies goes on top of those before it. The problems are `safe` and `ack`
    (feedback="ack"). The budgets are `short` (at most `SHORT_STEPS`), `few` and `lifelong`. `safe` and `few`
    were tuned for two of the suite's tasks, and go by their labels, "safe" and "few-steps".
    """
    general = tomllib.loads(FILE.read_text(encoding="utf-8")).get(env_id.rpartition(":")[2], {})
    problems = {
        "safe": label == "safe",
        "ack": env_settings.get("feedback") == "ack",
    }
    budgets = {"short": steps <= SHORT_STEPS, "few": label == "few-steps", "lifelong": lifelong}
    settings: dict[str, Any] = {}
    for problem in _applying(general, problems):
        for table in _applying(problem, budgets):
            settings |= table.get(name, {})
    return settings


def _applying(table: dict[str, Any], conditions: dict[str, bool]) -> list[dict[str, Any]]:
    return [table, *(table.get(key, {}) for key, applies in conditions.items() if applies)]
