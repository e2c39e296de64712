"""The methods that know the dynamics and solve them."""

from trodden.exact.entropy import Entropy, Shannon, Tsallis
from trodden.exact.fit import ExactFit
from trodden.exact.methods import CausalIRL, ExactIRL, MaxEntIRL, SparseIRL, plan

__all__ = [
    "CausalIRL",
    "Entropy",
    "ExactFit",
    "ExactIRL",
    "MaxEntIRL",
    "Shannon",
    "SparseIRL",
    "Tsallis",
    "plan",
]
