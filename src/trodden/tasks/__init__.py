"""Built-in worlds whose true rewards are known."""

from trodden.tasks.grid import GridWorld

__all__ = ["GridWorld"]
