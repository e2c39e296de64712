"""The semi-supervised demo: one trusted drive on the highway, and logs of mixed quality."""

from functools import partial
from pathlib import Path

from trodden.data.demonstrations import Demonstrations
from trodden.data.mdp import MDP
from trodden.data.writing import write_table
from trodden.demo.part import Part
from trodden.exact import MESSI, CausalIRL
from trodden.report import draw_trust
from trodden.report.charts import bars
from trodden.report.page import SIZE, Panel, Section
from trodden.tasks import Highway

FILES = (
    "highway_transitions.csv",
    "highway_features.csv",
    "highway_demo.csv",
    "highway_logs.csv",
    "highway.trodden",
)
_DRIVERS = {"expert": "careful", "near": "careless", "far": "reckless", "random": "at random"}
_EACH = 15


def run(folder: Path, seed: int) -> Part:
    moves, features, demo, logs, model = (folder / name for name in FILES)
    road = Highway()
    write_table(moves, road.transitions())
    write_table(features, road.features())
    road.demonstrate(1, seed=5 * seed).save(demo)
    parts = [road.demonstrate(_EACH, name, seed=5 * seed + k) for k, name in enumerate(_DRIVERS, 1)]
    Demonstrations.join(parts).save(logs)
    mdp, labelled = MDP.read(moves, features, discount=road.discount), Demonstrations.read(demo)
    ours = CausalIRL().fit(demo, mdp, unlabeled=logs)
    ours.save(model)
    fits = {
        "the one drive alone": CausalIRL().fit(demo, mdp),
        "all logs taken as good": CausalIRL().fit(Demonstrations.join([labelled, *parts]), mdp),
        "messi": MESSI().fit(demo, mdp, unlabeled=logs),
        "causal with --unlabeled": ours,
        "every label known": CausalIRL().fit(Demonstrations.join([labelled, parts[0]]), mdp),
    }
    scores = {name: road.score(fit) for name, fit in fits.items()}
    table = [{"Highway": name, "Score": f"{score:.3f}"} for name, score in scores.items()]
    drivers = [name for name in _DRIVERS.values() for _ in range(_EACH)]
    trust = partial(draw_trust, model=ours, groups=drivers)
    ranked = partial(bars, values=scores, label="Score", own="causal with --unlabeled", form="%.2f")
    section = Section(
        "Highway: one good drive and many logs",
        f"There was one labelled drive, by the careful driver, and {len(drivers)} unlabeled logs "
        "by four drivers. No method was told who made which. A score is the learned policy's "
        "true value, from steering at random (0) to the best possible (1).",
        [
            Panel("How far each log was trusted", trust, size=SIZE),
            Panel("Scores", ranked, size=SIZE),
        ],
        listings=[ours.summary()],
    )
    return Part({name: {"score": score} for name, score in scores.items()}, table, [section])
