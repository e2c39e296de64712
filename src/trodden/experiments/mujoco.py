"""The MuJoCo study of the MCTEIL paper: control from a few thinned demonstrations."""

import hashlib
import time
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import partial
from inspect import signature
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from trodden._core.arrays import Floats
from trodden._core.errors import InputError, check_choice, check_whole, listing
from trodden._core.files import PathLike
from trodden._core.seeds import generator
from trodden._core.sweeps import kept_result, key_of, settings_text, sweep
from trodden.data.demonstrations import Demonstrations
from trodden.data.making import make
from trodden.envs.rollouts import record
from trodden.evaluation import evaluate
from trodden.experiments.study import Jobs, Row
from trodden.neural import BC, GAIL, MCTEIL, Adversarial, InfoGAIL, NeuralFit, SoftGAIL
from trodden.neural.policy import Actors, NeuralPolicy
from trodden.neural.preparing import thinned_at_random
from trodden.tasks import NetworkExpert

TITLE, SEEDS = "The MuJoCo study", 3
TASKS = ("HalfCheetah", "Walker2d", "Reacher", "Ant", "Hopper")
COUNTS = (4, 11, 18, 25)
PAPERS_METHODS = ("BC", "GAIL", "soft GAIL", "InfoGAIL", "MCTEIL")
EPISODES = 20
# Of a run, however it was asked for.
IDENTITY = ("task", "demonstrations", "method", "steps", "seed")
_THIN, _QUICK_STEPS, _SCALE_EPISODES = 20, 20_000, 100


def methods(quick: bool) -> dict[str, Any]:
    """A quick study has them all too, on a smaller budget."""
    chosen = BC(), GAIL(), SoftGAIL(), InfoGAIL(), MCTEIL()
    variants = {"cold MCTEIL": MCTEIL(cold=True), "PPO MCTEIL": MCTEIL(learner="ppo")}
    return dict(zip(PAPERS_METHODS, chosen, strict=True)) | variants


def env_id(task: str) -> str:
    return f"{task}-v4"


def returns(act: Callable[[Floats], Floats], task: str, episodes: int, seed: int) -> Floats:
    """Of episodes that run side by side. `act` takes rows of observations."""
    with warnings.catch_warnings(action="ignore"):  # that there is a later version
        envs = [make(env_id(task)) for _ in range(episodes)]
    starts = generator(seed).integers(2**31, size=episodes).tolist()
    seen = np.array([env.reset(seed=start)[0] for env, start in zip(envs, starts, strict=True)])
    totals, going = np.zeros(episodes), np.ones(episodes, dtype=bool)
    while going.any():
        actions = act(seen)
        for n in np.flatnonzero(going):
            seen[n], reward, terminated, truncated, _ = envs[n].step(actions[n])
            totals[n], going[n] = totals[n] + reward, not (terminated or truncated)
    for env in envs:
        env.close()
    return totals


def mean_return(policy: NeuralPolicy, task: str, seed: int, deterministic: bool = True) -> float:
    act = Actors(policy, EPISODES, seed, deterministic)
    return float(returns(act, task, EPISODES, seed).mean())


@dataclass(frozen=True)
class Expert:
    """A task's demonstrator: a network that makes episodes, or else a file of them."""

    task: str
    path: Path

    @classmethod
    def find(cls, folder: PathLike, task: str) -> "Expert":
        names = f"policy_{task}.npz", f"demos_{env_id(task)}.npz"
        for name in names:
            if Path(folder, name).is_file():
                return cls(task, Path(folder, name).absolute())
        raise InputError(f"{folder} has neither {names[0]} nor {names[1]}; see also --tasks")

    @property
    def is_network(self) -> bool:
        return self.path.name.startswith("policy_")

    @property
    def key(self) -> str:
        """What the names of kept results start with, so that another expert's are not reused."""
        return f"{self.task}-{hashlib.sha256(self.path.read_bytes()).hexdigest()[:12]}"

    def most_episodes(self) -> float:
        if not self.is_network:
            return len(Demonstrations.read(self.path))
        NetworkExpert(self.path)  # to refuse a bad file before any work
        return np.inf

    def demonstrations(self, count: int, seed: int) -> Demonstrations[Any]:
        """Thinned as in the paper, from a random offset in each episode."""
        random = generator(seed)
        if self.is_network:
            demos = record(env_id(self.task), NetworkExpert(self.path, seed=seed), count, seed=seed)
        else:
            every = Demonstrations.read(self.path)
            demos = every.take(random.permutation(len(every))[:count])
        if self.task == "Reacher":
            return demos
        return thinned_at_random(demos, _THIN, random)

    def scale(self) -> dict[str, float]:
        """The mean returns of random actions, of the demonstrator, and of it without its noise."""
        with warnings.catch_warnings(action="ignore"), closing(make(env_id(self.task))) as env:
            space, random = env.action_space, generator(0)

        def mean(act: Any, episodes: int = _SCALE_EPISODES) -> float:
            return float(returns(act, self.task, episodes, 0).mean())

        def anything(seen: Floats) -> Floats:
            return random.uniform(space.low, space.high, (len(seen), *space.shape))

        if self.is_network:
            noisy, best = (mean(NetworkExpert(self.path, noise=noise)) for noise in (1, 0))
        else:
            with np.load(self.path, allow_pickle=False) as file:
                if "rewards" not in file:
                    raise InputError(
                        f"{self.path} needs an array rewards, to set the scale of scores"
                    )
                noisy = best = float(file["rewards"].sum() / self.most_episodes())
        return {"random": mean(anything, EPISODES), "demonstrator": noisy, "expert": best}


def score(found: float, scale: Mapping[str, float]) -> float:
    return (found - scale["random"]) / (scale["expert"] - scale["random"])


def jobs(
    own: Mapping[str, Any],
    seeds: Sequence[int],
    baselines: bool,
    quick: bool,
    *,
    folder: Path,
    experts: PathLike | None = None,
    tasks: Sequence[str] = TASKS,
    demonstrations: Sequence[int] | None = None,
    only: Sequence[str] = PAPERS_METHODS,
    steps: int | None = None,
) -> Jobs:
    """Those asked for, and then whatever else the folder keeps from the same experts."""
    if experts is None:
        raise InputError(
            "the mujoco study needs --experts, a folder with policy_Hopper.npz or "
            "demos_Hopper-v4.npz and so on; docs/mujoco.md says what they hold"
        )
    usual = COUNTS[:1] if quick else COUNTS
    counts = [check_whole("demonstrations", count, 1) for count in demonstrations or usual]
    steps = _QUICK_STEPS if quick and steps is None else steps
    known = methods(quick)
    chosen = {name: known[name] for name in _spelt("method", only, known)} if baselines else {}
    if steps is not None:
        chosen |= {
            n: replace(m, steps=steps) for n, m in chosen.items() if isinstance(m, Adversarial)
        }
    found = [Expert.find(experts, task) for task in _spelt("task", tasks, TASKS)]
    make(env_id(found[0].task)).close()  # so that a missing MuJoCo is told once
    asked = {}
    for expert in found:
        prefix, most = expert.key, expert.most_episodes()
        if not (possible := [count for count in counts if count <= most]):
            raise InputError(
                f"{expert.path} has too few episodes for {listing(counts)}; see --demonstrations"
            )
        for count, (name, method), seed in product(possible, (chosen | dict(own)).items(), seeds):
            key = f"{prefix}-{key_of(count, name, settings_text(method), seed)}"
            asked[key] = partial(_run, expert, count, name, method, seed, folder)
    earlier: list[Path] = []
    for task in TASKS:
        with suppress(InputError):
            earlier += (folder / "runs").glob(f"{Expert.find(experts, task).key}-*.json")
    return asked | {path.stem: partial(kept_result, path) for path in sorted(earlier)}


def _spelt(kind: str, names: Sequence[str], known: Any) -> list[str]:
    """In the study's own spelling, so that soft-gail and hopper will do."""
    spellings = {name.casefold().replace(" ", "-"): name for name in known}
    found = [
        spellings.get(name.casefold().replace(" ", "-").removesuffix("-v4"), name) for name in names
    ]
    for name in found:
        check_choice(f"each {kind}", name, known)
    return list(dict.fromkeys(found))


def scale_of(expert: Expert, folder: Path) -> Row:
    (found,) = sweep({expert.key: expert.scale}, folder / "scales")
    return dict(found[1])


def _run(
    expert: Expert, count: int, name: str, method: Any, seed: int, folder: Path
) -> dict[str, list[Row]]:
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        task, demos, began = expert.task, expert.demonstrations(count, seed), time.perf_counter()
        options = {"workers": 1} if "workers" in signature(method.fit).parameters else {}
        fit = method.fit(demos, env_id(task), seed=seed, **options)
        if isinstance(fit, NeuralFit) and not fit.converged:
            raise InputError(f"{name} on {task}, seed {seed}: {fit.message}")
        seconds, fresh = time.perf_counter() - began, seed + 10_000
        if isinstance(fit, NeuralFit):
            likeliest = mean_return(fit.policy, task, fresh)
            drawn = mean_return(fit.policy, task, fresh, deterministic=False)
        else:
            found = evaluate(fit, env=env_id(task), episodes=EPISODES, seed=fresh)
            likeliest = drawn = found["return_mean"]
        scale = scale_of(expert, folder)
    row = {
        "task": task,
        "demonstrations": count,
        "method": name,
        "steps": fit.method.steps if isinstance(method, Adversarial) else 0,
        "seed": seed,
        "return": likeliest,
        "score": score(likeliest, scale),
        "drawn_score": score(drawn, scale),
        "demonstrator_score": score(scale["demonstrator"], scale),
        "seconds": seconds,
    }
    return {"runs": [row]}
