"""The settings that were tuned for each environment, which ship in tuned.toml."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

FILE = Path(__file__).with_name("tuned.toml")
SHORT_STEPS = 30_000


def tuned_settings(name: str, env_id: str, env_settings: Mapping[str, Any], steps: int) -> dict[str, Any]:
    """An agent's tuned settings, from the tables `[env.agent]`, `[env.short.agent]`, `[env.ack.agent]` and
    `[env.ack.short.agent]`, each on top of those before it.

    `ack` applies with feedback="ack", and `short` to budgets of at most `SHORT_STEPS`.
    """
    general = tomllib.loads(FILE.read_text(encoding="utf-8")).get(env_id.rpartition(":")[2], {})
    settings: dict[str, Any] = {}
    for table in (general, general.get("ack", {}) if env_settings.get("feedback") == "ack" else {}):
        settings |= table.get(name, {})
        if steps <= SHORT_STEPS:
            settings |= table.get("short", {}).get(name, {})
    return settings
