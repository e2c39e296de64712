"""Small worlds for the tests of estimates and their errors."""

import numpy as np
import pandas as pd

import trodden

from helpers import moves, table


def coin(**options):
    """One state with the looping actions a and b, and a feature that is 1 for a."""
    features = table("state action x", ("s", "a", 1), ("s", "b", 0))
    return trodden.MDP.read(moves(("s", "a", "s"), ("s", "b", "s")), features, **options)


def tosses(*episodes):
    """Each episode is how often it chooses a, and how often b."""
    random = np.random.default_rng(0)
    return pd.concat(
        pd.DataFrame({"episode": number, "state": "s", "action": actions})
        for number, counts in enumerate(episodes)
        for actions in [random.permutation(np.repeat(["a", "b"], counts))]
    )


def market(**options):
    """A firm is in or out of a market whose size x drifts. Its state is x and its last action."""
    sizes, places = range(1, 6), ("out", "in")
    chances = np.array([[1 / (1 + abs(x - y)) for y in sizes] for x in sizes])
    chances /= chances.sum(axis=1, keepdims=True)
    pairs = [(x, was, now) for x in sizes for was in places for now in places]
    transitions = moves(
        *[
            (f"{x} {was}", now, f"{y} {now}", chances[x - 1, y - 1])
            for x, was, now in pairs
            for y in sizes
        ]
    )
    rows = [
        (f"{x} {was}", now, *(now == "in") * np.array([1, x, -(was == "out")]))
        for x, was, now in pairs
    ]
    features = table("state action intercept x entry", *rows)
    return trodden.MDP.read(transitions, features, **{"discount": 0.95} | options)


def firms(*kinds, years=20, seed=0):
    """Each kind is how many firms there are, and their intercept. They start out."""
    starts = {f"{x} out": 1 for x in range(1, 6)}
    return trodden.Demonstrations.join(
        [
            trodden.plan(market(), [intercept, 0.2, 1]).sample(
                count, start=starts, length=years, seed=seed + place
            )
            for place, (count, intercept) in enumerate(kinds)
        ]
    )


def logit(rows, chosen):
    """Demonstrations and a world for a binary logit, with one situation for each row."""
    cases = np.arange(len(rows))
    features = pd.concat([rows.assign(action=1), (0 * rows).assign(action=0)])
    features["state"] = np.tile(cases, 2)
    ends = features[["state", "action"]].assign(next_state=-1)
    demos = pd.DataFrame({"episode": cases, "state": cases, "action": np.asarray(chosen, int)})
    return demos, trodden.MDP.read(ends, features)


def covers(fit, truth):
    low, high = np.transpose(list(fit.intervals().values()))
    return (low <= truth) & (truth <= high)


def errors_of(fit):
    return np.array(list(fit.stderr.values()))


def margins(fit):
    return np.ptp(list(fit.intervals().values()), axis=1) / 2
