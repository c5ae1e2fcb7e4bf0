"""`cds-gym list`."""

import inspect
from dataclasses import fields
from typing import Any


def catalogue() -> None:
    """List the environments and the agents, with their settings and defaults."""
    from rich.console import Console
    from rich.padding import Padding
    from rich.text import Text

    from cds_agents import AGENTS
    from cds_experiments.runner.imports import find_agent
    from cds_gym import ENV_IDS
    from cds_gym._support.batch import entry_point

    console = Console()
    groups = {
        "Environments (change a setting with --set KEY=VALUE)": {name: entry_point(name) for name in ENV_IDS},
        "Agents (change settings with --settings FILE; add your own as module:Class)": {
            name: find_agent(name) for name in AGENTS
        },
    }
    for heading, members in groups.items():
        console.print(Text(heading + "\n", "bold underline"))
        for name, member in members.items():
            summary = " ".join((inspect.getdoc(member) or "").partition("\n\n")[0].split())
            console.print(Text(name, "bold"))
            console.print(Padding(Text(summary), (0, 4), expand=False))
            if settings := "  ".join(f"{key}={value}" for key, value in _defaults(member).items()):
                console.print(Padding(Text(settings, "dim"), (0, 4), expand=False))
        console.print()


def _defaults(member: Any) -> dict[str, Any]:
    """A class's settings: the fields of its record of them, or else its constructor's parameters."""
    if record := getattr(member, "Settings", None) or getattr(member, "Options", None):
        return {field.name: getattr(record(), field.name) for field in fields(record)}
    parameters = inspect.signature(member).parameters.items()
    return {name: parameter.default for name, parameter in parameters if name not in ("render_mode", "split")}
