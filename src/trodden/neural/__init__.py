"""The methods that learn a neural policy, from a simulator or from the demonstrations alone."""

from trodden.neural.airl import ShapedDiscriminator
from trodden.neural.callbacks import TensorBoard, Update
from trodden.neural.descent import Trained
from trodden.neural.discriminator import Discriminator
from trodden.neural.entropies import EntropyEstimate
from trodden.neural.experience import Experience
from trodden.neural.fit import NeuralFit
from trodden.neural.learned_reward import RewardWrapper
from trodden.neural.learners import Learner
from trodden.neural.methods import AIRL, BC, GAIL, MCTEIL, Adversarial, InfoGAIL, SoftGAIL
from trodden.neural.networks import forward, new_weights
from trodden.neural.off_policy import OffPolicy
from trodden.neural.policy import NeuralPolicy
from trodden.neural.ppo import PPO
from trodden.neural.retraining import retrain
from trodden.neural.rewards import CodeBonus, Payment, Player, RewardTerm
from trodden.neural.shown import Shown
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
    "Experience",
    "InfoGAIL",
    "Learner",
    "NeuralFit",
    "NeuralPolicy",
    "OffPolicy",
    "Payment",
    "Player",
    "RewardTerm",
    "RewardWrapper",
    "ShapedDiscriminator",
    "Shown",
    "SoftGAIL",
    "TensorBoard",
    "Trained",
    "Update",
    "forward",
    "new_weights",
    "retrain",
]
