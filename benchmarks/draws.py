"""Parameter draws on the batch axis, against solving once for each."""

import decisionnet as dn
from benchmarks.timing import duration, header, measure, row, target

DRAWS = 10_000
SOLVES = 1000


def _psa(count, of):
    net = dn.load("example:hiv")
    return lambda: dn.psa(net, count, of=of).evpi.value


def _apart(building):
    net = dn.load("example:hiv")
    drawn = net.parameters.draw(SOLVES, 0)
    points = [{name: each[i] for name, each in drawn.items()} for i in range(SOLVES)]
    if building:
        return lambda: len([dn.solve(net.with_parameters(point)).value for point in points])
    nets = [net.with_parameters(point) for point in points]
    return lambda: len([dn.solve(each).value for each in nets])


def draws():
    header("HIV model", "time", "peak memory")
    batch, million = measure(_psa, DRAWS, []), measure(_psa, 1_000_000, None)
    for name, timing in {
        f"{DRAWS:,} draws: EVPI and acceptability curves": batch,
        "the same, with 7 EVPPIs": measure(_psa, DRAWS, None),
        "1,000,000 draws, with 7 EVPPIs": million,
    }.items():
        row(name, duration(timing.seconds), f"{timing.megabytes:.0f} MB")
    ratios = []
    for building, name in (
        (True, "each with its own tables built"),
        (False, "of models already built"),
    ):
        seconds = measure(_apart, building).seconds * DRAWS / SOLVES
        row(f"{DRAWS:,} separate solves, {name} (timed on {SOLVES:,})", duration(seconds), "")
        ratios.append(seconds / batch.seconds)
    target(
        "Against separate solves, target 100x",
        f"{ratios[0]:.0f}x, or {ratios[1]:.0f}x if building is free",
        min(ratios) >= 100,
    )
    target("A million draws, target 2 GB", f"{million.megabytes:.0f} MB", million.megabytes < 2000)
