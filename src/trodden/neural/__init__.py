"""The methods that learn a neural policy, from a simulator or from the demonstrations alone."""

from trodden.neural.entropies import EntropyEstimate
from trodden.neural.fit import NeuralFit
from trodden.neural.learners import Learner
from trodden.neural.methods import BC, GAIL, MCTEIL, Adversarial, InfoGAIL, SoftGAIL
from trodden.neural.ppo import PPO
from trodden.neural.rewards import CodeBonus, Discriminator, RewardTerm
from trodden.neural.trpo import TRPO

__all__ = [
    "BC",
    "GAIL",
    "MCTEIL",
    "PPO",
    "TRPO",
    "Adversarial",
    "CodeBonus",
    "Discriminator",
    "EntropyEstimate",
    "InfoGAIL",
    "Learner",
    "NeuralFit",
    "RewardTerm",
    "SoftGAIL",
]
