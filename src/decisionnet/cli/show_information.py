"""Values of information in the terminal."""

from __future__ import annotations

from decisionnet.cli.terminal import amount, heading, names, number, say, table
from decisionnet.information.perfect import Information, InformationTable
from decisionnet.model.network import Network


def show_information(net: Network, entry: Information) -> None:
    worth = amount(entry.value, net.unit)
    say(f"Knowing {names(entry.of)} before {names(entry.before)} is worth {worth}", "answer")
    say(f"Exact. Method: {entry.method}. Recall: {entry.recall}.", "dim")


def show_table(net: Network, ranked: InformationTable) -> None:
    heading(f"What it is worth to know each node before {names(ranked.before)}")
    rows = [(name, number(entry.value)) for name, entry in ranked.items()]
    rows += [(name, "influenced by the decision") for name in ranked.influenced]
    table(["node", f"value ({net.unit})" if net.unit else "value"], rows, right=[1])
