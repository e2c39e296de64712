"""Draws overview.png, the README's picture, from the built-in tasks."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import trodden
from trodden import report, tasks
from trodden.tasks import maze

figure = Figure(figsize=(12, 3.5), layout="constrained")
reward, policy, routes, neural = figure.subplots(1, 4)

grid = tasks.GridWorld(size=10)
world = grid.mdp(discount=0.9)
walks = trodden.plan(world, grid.weights).sample(500, length=20)
cells = {"state": np.arange(100), "x": np.arange(100) % 10, "y": np.arange(100) // 10}
fit = trodden.CausalIRL().fit(walks, world)
report.draw_reward(reward, fit, nodes=cells)
report.draw_policy(policy, fit, nodes=cells)

city = tasks.City()
roads = trodden.Graph.read(city.edges())
trips = trodden.plan(roads, city.weights).sample(2000, demand=city.demand())
report.draw_visits(routes, trodden.CausalIRL().fit(trips, roads), trips, city.nodes())

demos = trodden.record(maze.ID, tasks.MazeExpert(), 50)
report.draw_reward(neural, trodden.neural.AIRL().fit(demos, maze.ID), demos)
neural.set_aspect("equal")
neural.set_axis_off()

titles = "A reward from walks", "Its policy", "Traffic from trips", "A neural reward (AIRL)"
for axes, title in zip((reward, policy, routes, neural), titles, strict=True):
    axes.set_title(title)
    axes.set_anchor("N")
figure.savefig(Path(__file__).with_suffix(".png"), dpi=100)
