"""The settings that were tuned for each environment, which ship in tuned.toml."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

FILE = Path(__file__).with_name("tuned.toml")
SHORT_STEPS, FEW_STEPS = 30_000, 3000
DEAR_OUTAGE = 3.0


def tuned_settings(
    name: str, env_id: str, env_settings: Mapping[str, Any], steps: int, lifelong: bool = False
) -> dict[str, Any]:
    """An agent's tuned settings, from the tables `[env.PROBLEM.BUDGET.agent]`. Either part may be left out.

    Each table that applies goes on top of those before it. The problems are `safe` (an `outage_cost` of
    `DEAR_OUTAGE` or more) and `ack` (feedback="ack"). The budgets are `short` (at most `SHORT_STEPS`), `few`
    (at most `FEW_STEPS`) and `lifelong`.
    """
    general = tomllib.loads(FILE.read_text(encoding="utf-8")).get(env_id.rpartition(":")[2], {})
    problems = {
        "safe": env_settings.get("outage_cost", 0) >= DEAR_OUTAGE,
        "ack": env_settings.get("feedback") == "ack",
    }
    budgets = {"short": steps <= SHORT_STEPS, "few": steps <= FEW_STEPS, "lifelong": lifelong}
    settings: dict[str, Any] = {}
    for problem in _applying(general, problems):
        for table in _applying(problem, budgets):
            settings |= table.get(name, {})
    return settings


def _applying(table: dict[str, Any], conditions: dict[str, bool]) -> list[dict[str, Any]]:
    return [table, *(table.get(key, {}) for key, applies in conditions.items() if applies)]
