"""Write gallery.md and its pictures from the bundled examples. Run it from the project's root."""

import sys
from pathlib import Path

import decisionnet as dn


def example(name):
    return dn.load(f"example:{name}")


# Each picture's file, its title, and the call that draws it, which the page shows.
PICTURES = [
    ("network", "The network", 'example("oil").draw()'),
    (
        "structure",
        "Removable arcs, and each decision's tail",
        'example("oil").replace(dn.Decision("drill", ["yes", "no"], ["result", "oil"]))'
        ".draw(removable=True, tails=True)",
    ),
    ("staged", "One stage, with its lagged arcs", 'example("inventory").draw()'),
    ("policy", "The policy as a tree", 'dn.solve(example("oil")).draw(merge=False)'),
    (
        "merged",
        "Branches that lead to the same choices, merged",
        'dn.solve(example("oil-and-gas")).draw()',
    ),
    ("tree", "The decision tree, rolled back", 'dn.decision_tree(example("oil")).draw()'),
    ("tests", "Tests in any order", 'dn.solve(example("pump")).draw()'),
    ("controller", "A policy with a memory", 'dn.solve(example("tiger")).draw()'),
    ("information", "What is worth finding out", 'dn.voi_table(example("oil-and-gas")).draw()'),
    ("timing", "Nodes by decisions", 'dn.voi_timing(example("oil-and-gas")).draw()'),
    ("delay", "By delay", 'dn.voi_curve(example("toymaker"), "market@0", by="delay").draw()'),
    ("order", "The order without numbers", 'dn.voi_order(example("oil-and-gas"), "drill").draw()'),
    ("risk", "The risk profile", 'dn.risk_profile(example("pig")).draw()'),
    (
        "tornado",
        "The tornado",
        'dn.sensitivity(example("hiv"), ["care A", "care B", "lamivudine", "CD"]).draw()',
    ),
    ("sweep", "A sweep, with its switch point", 'dn.sweep(example("hiv"), "lamivudine").draw()'),
    (
        "regions",
        "A two-way sweep",
        'dn.sweep(example("hiv"), ["lamivudine", "relative risk"]).draw()',
    ),
    ("plane", "The cost-effectiveness plane", 'dn.cost_effectiveness(example("follow-up")).draw()'),
    ("cloud", "The same, in each draw", 'dn.psa(example("hip"), 2000, of=[]).draw(kind="plane")'),
    (
        "acceptability",
        "Acceptability curves",
        'dn.psa(example("hip"), 2000, of=[]).draw(kind="acceptability")',
    ),
    ("parameters", "What the parameters are worth", 'dn.psa(example("hip")).draw()'),
    (
        "studies",
        "What a study is worth",
        'dn.psa(example("two-unknowns"), studies=dn.Study("harm", [1, 5, 20], 4))'
        '.draw(kind="studies")',
    ),
    (
        "icer",
        "The tornado of an ICER",
        'dn.sensitivity(example("sick-sicker"), ["price B", "scale", "onset", "hazard B"], '
        'compare=["B", "usual"]).draw()',
    ),
    ("loss", "Expected loss", 'dn.psa(example("sick-sicker"), of=[]).draw(kind="loss")'),
    ("years", "Budget impact", 'dn.breakdown(example("hiv"), against="single").draw()'),
    ("stages", "Choices and states by stage", 'dn.solve(example("machine")).draw(kind="stages")'),
    ("bounds", "The bounds closing", 'dn.solve(example("tiger")).draw(kind="bounds")'),
]
OPENING = """# Gallery

`python docs/make_gallery.py` makes this page. Here `example("oil")` is `dn.load("example:oil")`.
[Pictures and the report](pictures.md) explains the options.
"""


def main(folder):
    (folder / "gallery").mkdir(exist_ok=True)
    parts = [OPENING]
    for name, title, call in PICTURES:
        eval(call).save(folder / "gallery" / f"{name}.svg")
        parts.append(f"## {title}\n\n`{call}`\n\n![{title}](gallery/{name}.svg)\n")
    (folder / "gallery.md").write_text("\n".join(parts), encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent)
