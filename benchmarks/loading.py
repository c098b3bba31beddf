"""Loading a file of 1 MB and one of 10 MB, in each format that has a parser of its own."""

import json
import tempfile
from pathlib import Path

import numpy as np

import decisionnet as dn
from benchmarks import families
from benchmarks.timing import duration, header, measure, row, target

STATES = families.labels(8)


def chain(count):
    rng = np.random.default_rng(0)
    return [
        (f"x{i}", [f"x{i - 1}"][:i], families.rows(rng, *[len(STATES)] * (1 + bool(i))))
        for i in range(count)
    ]


def flat(table, joint=" "):
    return joint.join(map(repr, table.ravel().tolist()))


def bif(nodes):
    for name, given, table in nodes:
        rows = (
            [f"({s}) {flat(r, ', ')};" for s, r in zip(STATES, table, strict=True)]
            if given
            else [f"table {flat(table)};"]
        )
        yield f"variable {name} {{ type discrete[8] {{ {', '.join(STATES)} }}; }}"
        yield f"probability ( {' | '.join([name, *given])} ) {{ {' '.join(rows)} }}"


def dne(nodes):
    yield "bnet chain {"
    for name, given, table in nodes:
        yield f"node {name} {{ states = ({', '.join(STATES)}); parents = ({''.join(given)});"
        yield f"probs = ({flat(table, ', ')}); }};"
    yield "};"


def pgmx(nodes):
    states = "".join(f'<State name="{state}"/>' for state in STATES)
    yield '<ProbModelXML><ProbNet type="BayesianNetwork"><Variables>'
    for name, _, _ in nodes:
        yield f'<Variable name="{name}" role="chance"><States>{states}</States></Variable>'
    yield "</Variables><Potentials>"
    for name, given, table in nodes:
        scope = "".join(f'<Variable name="{each}"/>' for each in (name, *given))
        yield f'<Potential type="Table"><Variables>{scope}</Variables>'
        yield f"<Values>{flat(table)}</Values></Potential>"
    yield "</Potentials></ProbNet></ProbModelXML>"


def uai(nodes):
    yield f"BAYES {len(nodes)} {'8 ' * len(nodes)} {len(nodes)} 1 0"
    yield from (f"2 {i - 1} {i}" for i in range(1, len(nodes)))
    yield from (f"{table.size} {flat(table)}" for _, _, table in nodes)


def jgum(nodes):
    parents = {name: given for name, given, _ in nodes}
    tables = {name: table.ravel().tolist() for name, _, table in nodes}
    yield json.dumps(
        {"type": "BN", "nodes": [f"{n}[8]" for n in parents], "parents": parents, "cpt": tables}
    )


WRITTEN_HERE = {each.__name__: each for each in (bif, dne, pgmx, uai, jgum)}


def write(path, count):
    if lines := WRITTEN_HERE.get(path.suffix[1:]):
        path.write_text("\n".join(lines(chain(count))))
    else:
        dn.save(dn.Network([dn.Chance(name, STATES, *rest) for name, *rest in chain(count)]), path)


def opening(path):
    return lambda: len(dn.load(path).nodes)


def loading():
    header("format", "1 MB", "10 MB", "ratio")
    ratios = []
    with tempfile.TemporaryDirectory() as folder:
        for ending in ("yaml", "json", "xdsl", "bifxml", "net", *WRITTEN_HERE):
            write(path := Path(folder) / f"chain.{ending}", 200)
            per_node, times = path.stat().st_size / 200, []
            for size in (1e6, 1e7):
                write(path, round(size / per_node))
                times.append(measure(opening, path).seconds)
            ratios.append(times[1] / times[0])
            row(f".{ending}", *map(duration, times), f"{ratios[-1]:.1f}x")
    target("Ten times the size, at worst, aim 15x", f"{max(ratios):.1f}x", max(ratios) <= 15)
