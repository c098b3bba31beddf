"""The order without numbers, the timing table, and the top few."""

from dataclasses import replace

import numpy as np

import decisionnet as dn
from benchmarks import families
from benchmarks.timing import duration, header, measure, row, target


def ordering(build, *arguments):
    net = build(*arguments)
    return lambda: len(dn.voi_order(net).pairs)


def order():
    header("nodes", "order", "covering pairs")
    small, large = (measure(ordering, families.sketch, count) for count in (500, 5000))
    for count, timed in ((500, small), (5000, large)):
        row(f"{count:,}", duration(timed.seconds), timed.answer)
    growth = large.seconds / small.seconds
    target("Ten times the nodes, target 15x", f"{growth:.1f}x", growth <= 15)


def weather_table(afresh):
    net = families.weathered_chain()
    weather = [name for name in net.chance if name.startswith("w")]
    if not afresh:

        def together():
            table = dn.voi_timing(net, weather)
            return [table[name][decision].value for name in weather for decision in net.decisions]

        return together
    # Building the 400 networks is not timed.
    cells = [
        net.replace(replace(net[decision], given=[*net[decision].given, name]))
        for name in weather
        for decision in net.decisions
    ]

    def each():
        base = dn.solve(net).value
        return [dn.solve(cell).value - base for cell in cells]

    return each


def timing():
    together, afresh = (measure(weather_table, each) for each in (False, True))
    np.testing.assert_allclose(together.answer, afresh.answer, atol=1e-9)
    ratio = afresh.seconds / together.seconds
    measured = f"{duration(together.seconds)} against {duration(afresh.seconds)}, {ratio:.1f}x"
    target("20 nodes by 20 decisions, against solving afresh, target 5x", measured, ratio >= 5)


def ranking(file, node, top):
    net = families.naming(file, node)

    def job():
        table = dn.voi_table(net, top=top)
        return list(table)[:5], table.skipped, len(net.chance)

    return job


def top_five():
    if not families.CORPUS.exists():
        print("\nThis needs the corpus.")
        return
    header("network", "order", "pairs", "whole table", "top five", "nodes skipped")
    for file, node in (("alarm.bif", "HYPOVOLEMIA"), ("pathfinder.bif.gz", "Fault")):
        ordered = measure(ordering, families.naming, file, node)
        whole, top = (measure(ranking, file, node, count) for count in (None, 5))
        best, skipped, count = top.answer
        if best != whole.answer[0]:
            raise SystemExit(f"The top five of {file} differ from the whole table's.")
        times = duration(whole.seconds), duration(top.seconds)
        name = f"{file.split('.')[0]}, naming {node}"
        row(name, duration(ordered.seconds), ordered.answer, *times, f"{skipped} of {count}")
