"""Nodes as the report's reader would call them."""

from __future__ import annotations

from decisionnet.model.network import Network


def called(net: Network, name: str) -> str:
    """By its title if it has one, and with its stages in words."""
    base, _, stages = name.partition("@") if net.stages else (name, "", "")
    title = str(net[base].title or base) if base in net else base
    if stages.startswith("-"):
        return f"{title}, {stages[1:]} back"
    if stages.endswith("-"):
        return f"{title} from stage {stages[:-1]} on"
    if not stages:
        return title
    word = "stage" if stages.isdigit() else "stages"
    return f"{title} in {word} {stages.replace('-', ' to ')}"
