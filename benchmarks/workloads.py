"""Inputs that no default was tuned on, and every command and public call that takes them.

Each family writes its files into the working folder. Its jobs are then (name, command, call), in an
order in which each finds what the earlier ones made. A call is Python, run in one namespace.
"""

import numpy as np
import pandas as pd

import trodden


def inventory(states):
    """A stockroom: order 0 to 4 units, and sell 0 to 3. There are 20 decisions for each state."""
    random = np.random.default_rng(states)
    stock, order, sold = (a.ravel() for a in np.meshgrid(range(states), range(5), range(4)))
    moves = {
        "state": stock,
        "action": order,
        "next_state": (stock + order - sold).clip(0, states - 1),
    }
    pd.DataFrame(moves).assign(probability=(sold + 1) / 10).to_csv("mdp.csv", index=False)
    pairs = pd.DataFrame(moves).query("@sold == 0")[["state", "action"]]
    waves = {f"wave_{k}": np.sin(pairs.state / (k + 2) + k) for k in range(6)}
    pairs.assign(units=pairs.action, orders=1 * (pairs.action > 0), **waves).to_csv(
        "features.csv", index=False
    )
    mdp, weights = trodden.MDP.read("mdp.csv", "features.csv", discount=0.95), random.normal(size=8)
    expert, other = (trodden.plan(mdp, sign * weights / 2) for sign in (1, -1))
    demos = expert.sample(states // 2, length=40)
    for name in ("demos.csv", "demos.parquet"):
        demos.save(name)
    pd.read_csv("demos.csv", nrows=2 * states).to_excel("tenth.xlsx", index=False)
    expert.sample(3, length=40, seed=1).save("few.csv")
    trodden.Demonstrations.join(
        [m.sample(states // 4, length=40, seed=2) for m in (expert, other)]
    ).save("pile.csv")


_WORLD = "--mdp mdp.csv --features features.csv --discount 0.95"
_WEIGHTS = {"units": -0.3, "orders": -0.5} | {f"wave_{k}": 0.5 for k in range(6)}
_NAMED = ",".join(f"{name}={weight}" for name, weight in _WEIGHTS.items())
_READ = "trodden.Demonstrations.read"


def _semi(name, method, world, known):
    command = f"fit {name} few.csv --unlabeled pile.csv {world}"
    return (
        f"fit {name} --unlabeled",
        command,
        f"trodden.{method}().fit(few, {known}, unlabeled=pile)",
    )


def _common(world, known):
    return [
        ("inspect", f"inspect demos.csv {world}", f"trodden.inspect(demos, {known})"),
        (
            "fit causal",
            f"fit causal demos.csv {world} -o m",
            f"fit = trodden.CausalIRL().fit(demos, {known})",
        ),
        ("fit sparse", f"fit sparse demos.csv {world}", f"trodden.SparseIRL().fit(demos, {known})"),
        (
            "fit, few episodes",
            f"fit causal few.csv {world}",
            f"trodden.CausalIRL().fit(few, {known})",
        ),
        _semi("causal", "CausalIRL", world, known),
        _semi("messi", "MESSI", world, known),
        (
            "compare",
            f"compare demos.csv {world} --methods causal --seeds 2",
            f"trodden.compare(demos, {known}, ['causal'], seeds=2)",
        ),
        *_MODEL,
    ]


_MODEL = [
    ("save", None, "fit.save('saved')"),
    ("load", None, "trodden.load('saved')"),
    ("summary", None, "fit.summary()"),
    ("evaluate", "evaluate m demos.csv", "trodden.evaluate(fit, demos)"),
]
_READING = [
    ("read CSV", None, f"demos = {_READ}('demos.csv')"),
    ("write CSV", None, "demos.save('copy.csv')"),
]
_PILES = ("read logs", None, f"few, pile = map({_READ}, ['few.csv', 'pile.csv'])")
_REPORT = "trodden.report.write_report('r.html', fit, demos{})"

INVENTORY_JOBS = [
    *_READING,
    ("read Parquet", None, f"{_READ}('demos.parquet')"),
    ("read xlsx, a tenth", None, f"{_READ}('tenth.xlsx')"),
    ("read MDP", None, "mdp = trodden.MDP.read('mdp.csv', 'features.csv', discount=0.95)"),
    _PILES,
    ("plan", f"plan {_WORLD} --weights {_NAMED} -o p", f"trodden.plan(mdp, {_WEIGHTS})"),
    *_common(_WORLD, "mdp"),
    ("fit maxent", f"fit maxent demos.csv {_WORLD}", "trodden.MaxEntIRL().fit(demos, mdp)"),
    _semi("em", "EtaEM", _WORLD, "mdp"),
    _semi("ssirl", "SSIRL", _WORLD, "mdp"),
    ("predict", "predict m", "fit.policy.to_dict()"),
    ("what-if", "predict m --mdp mdp.csv", "fit.on('mdp.csv')"),
    ("occupancy", None, "fit.occupancy()"),
    ("sample", "sample m --episodes {half} -o s.csv", "fit.sample({half})"),
    ("report", "report m --demos demos.csv -o r.html", _REPORT.format("")),
    ("export", "export m -o m.onnx", "trodden.export(fit, 'm.onnx')"),
    ("actor", None, "act, seen = fit.policy.actor(), 3"),
]


def town(nodes):
    """A lattice with some streets missing, and 2,000 trips to 100 destinations."""
    random, side = np.random.default_rng(nodes), round(nodes**0.5)
    grid = np.arange(side**2).reshape(side, side)
    ends = np.hstack(
        [[grid[:-1].ravel(), grid[1:].ravel()], [grid[:, :-1].ravel(), grid[:, 1:].ravel()]]
    )
    ends = ends[
        :, (random.random(ends.shape[1]) > 0.15) | (ends[1] - ends[0] == 1) | (ends[0] % side == 0)
    ]
    source, target = np.hstack([ends, ends[::-1]])
    features = {
        "time": random.gamma(4, 0.25, len(source)),
        "toll": 1 * (random.random(len(source)) < 0.1),
    }
    pd.DataFrame({"source": source, "target": target, **features}).to_csv("edges.csv", index=False)
    places = {"state": grid.ravel(), "x": grid.ravel() % side, "y": grid.ravel() // side}
    pd.DataFrame(places).to_csv("nodes.csv", index=False)
    trips = min(2 * nodes, 2000)
    goals = random.choice(side**2, min(100, nodes // 5), replace=False)
    demand = {
        "origin": random.integers(side**2, size=trips),
        "destination": random.choice(goals, trips),
    }
    pd.DataFrame(demand).assign(trips=1).to_csv("demand.csv", index=False)
    expert, other = (
        trodden.plan(trodden.Graph.read("edges.csv"), {"time": -t, "toll": -1, "constant": -1.5})
        for t in (1.5, 0)
    )
    expert.sample(trips, demand="demand.csv").save("demos.csv")
    expert.sample(2, demand="demand.csv", seed=1).save("few.csv")
    trodden.Demonstrations.join(
        [m.sample(20, demand="demand.csv", seed=2) for m in (expert, other)]
    ).save("pile.csv")


TOWN_JOBS = [
    *_READING,
    ("read graph", None, "roads = trodden.Graph.read('edges.csv')"),
    _PILES,
    ("link_graph", None, "trodden.link_graph(roads, 'nodes.csv')"),
    (
        "plan",
        "plan --graph edges.csv --weights time=-1,toll=-1,constant=-1.5 -o p",
        "trodden.plan(roads, dict(time=-1, toll=-1, constant=-1.5))",
    ),
    *_common("--graph edges.csv", "roads"),
    (
        "fit causal, discounted",
        "fit causal few.csv --graph edges.csv --discount 0.999 --ridge 0.1",
        "trodden.CausalIRL(ridge=0.1).fit(few, trodden.Graph.read('edges.csv', discount=0.999))",
    ),
    ("predict --to", "predict m --to 0", "trodden.load('saved').policy.to_dict(0)"),
    ("routes", "predict m --start 99 --to 0", "fit.routes(99, 0)"),
    ("flows", "predict m --demand demand.csv", "fit.flows('demand.csv')"),
    ("destinations", "predict m --trip 1,2,3", "fit.destinations([1, 2, 3])"),
    (
        "what-if",
        "predict m --demand demand.csv --graph edges.csv",
        "fit.on('edges.csv').flows('demand.csv')",
    ),
    ("sample", "sample m --episodes 2000 -o s.csv", "fit.sample(2000)"),
    (
        "report",
        "report m --demos demos.csv --nodes nodes.csv -o r.html",
        _REPORT.format(", 'nodes.csv'"),
    ),
    ("export", "export m --to 0 -o m.onnx", "trodden.export(fit, 'm.onnx', to=0)"),
    ("actor", None, "act, seen = fit.policy.actor(to=0), 3"),
]


def hill(rows):
    """A noisy driver who rocks the car of MountainCarContinuous-v0 up its hill, 50 steps a time."""
    random = np.random.default_rng(rows)
    place, speed, steps = random.uniform(-0.6, -0.4, rows // 50), np.zeros(rows // 50), []
    for _ in range(50):
        push = (np.tanh(200 * speed) / 2 + random.normal(0, 0.2, len(speed))).clip(-1, 1)
        steps.append([place, speed, push])
        speed = speed + 0.0015 * push - 0.0025 * np.cos(3 * place)
        place = place + speed
    table = np.transpose(steps, (2, 0, 1)).reshape(rows, 3).astype(np.float32)
    timeouts = np.arange(rows) % 50 == 49
    demos = trodden.Demonstrations.read(
        {"observations": table[:, :2], "actions": table[:, 2:], "timeouts": timeouts}
    )
    for name in ("demos.csv", "demos.npz"):
        demos.save(name)
    demos.take(slice(4)).save("few.csv")
    demos.take(slice(4, None)).save("pile.csv")


_HILL = "MountainCarContinuous-v0"


def _adversarial(name, method, keep=""):
    command = f"fit {name} demos.npz --env {_HILL} --steps {{steps}} -o {keep or 'other'}"
    call = f"trodden.neural.{method}(steps={{steps}}).fit(demos, '{_HILL}')"
    return f"fit {name}", command, f"{keep} = {call}" if keep else call


HILL_JOBS = [
    *_READING,
    ("read npz", None, f"{_READ}('demos.npz')"),
    _PILES,
    ("inspect", f"inspect demos.npz --env {_HILL}", f"trodden.inspect(demos, '{_HILL}')"),
    ("fit bc", "fit bc demos.npz -o m", "fit = trodden.neural.BC().fit(demos)"),
    (
        "fit bc --unlabeled",
        "fit bc few.csv --unlabeled pile.csv",
        "trodden.neural.BC().fit(few, unlabeled=pile)",
    ),
    _adversarial("mcteil", "MCTEIL"),
    _adversarial("gail", "GAIL"),
    _adversarial("soft-gail", "SoftGAIL"),
    _adversarial("infogail", "InfoGAIL"),
    _adversarial("airl", "AIRL", "airl"),
    ("retrain", f"retrain airl --env {_HILL} -o other", f"trodden.neural.retrain(airl, '{_HILL}')"),
    ("reward", None, "airl.reward(demos.states.values)"),
    ("compare", "compare demos.npz --seeds 2", "trodden.compare(demos, seeds=2)"),
    *_MODEL,
    (
        "evaluate --env",
        f"evaluate m --env {_HILL} --length 100 --episodes {{runs}}",
        f"trodden.evaluate(fit, env='{_HILL}', length=100, episodes={{runs}})",
    ),
    (
        "sample",
        f"sample m --env {_HILL} --length 100 --episodes {{runs}} -o s.npz",
        f"fit.sample({{runs}}, env='{_HILL}', length=100)",
    ),
    ("report", "report m --demos demos.npz -o r.html", _REPORT.format("")),
    ("export", "export m -o m.onnx", "trodden.export(fit, 'm.onnx')"),
    ("actor", None, "act, seen = fit.policy.actor(), demos.states.values[0]"),
]

# What makes the files; the jobs; and the small, the large and ten times the large size.
FAMILIES = {
    "inventory": (inventory, INVENTORY_JOBS, (100, 10_000, 100_000)),
    "town": (town, TOWN_JOBS, (100, 5_000, 50_000)),
    "hill": (hill, HILL_JOBS, (1_000, 100_000, 1_000_000)),
}


def filled(text, size):
    """With the numbers that grow with the size."""
    numbers = {"half": size // 2, "steps": max(size // 10, 2048), "runs": max(size // 1000, 5)}
    for name, number in numbers.items():
        text = text.replace(f"{{{name}}}", str(number))
    return text
