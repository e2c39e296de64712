"""The methods that learn a neural policy, from a simulator or from the demonstrations alone."""

from trodden.neural.airl import ShapedDiscriminator
from trodden.neural.discriminator import Discriminator
from trodden.neural.entropies import EntropyEstimate
from trodden.neural.fit import NeuralFit
from trodden.neural.learned_reward import RewardWrapper
from trodden.neural.learners import Learner
from trodden.neural.methods import AIRL, BC, GAIL, MCTEIL, Adversarial, InfoGAIL, SoftGAIL
from trodden.neural.off_policy import OffPolicy
from trodden.neural.ppo import PPO
from trodden.neural.retraining import retrain
from trodden.neural.rewards import CodeBonus, RewardTerm
from trodden.neural.trpo import TRPO

__all__ = [
    "AIRL",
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
    "OffPolicy",
    "RewardTerm",
    "RewardWrapper",
    "ShapedDiscriminator",
    "SoftGAIL",
    "retrain",
]
