"""Where the team's data lie, for a team that cannot go and look.

The model's own variance will not do: a trend that fits the data is sure of itself far beyond them.
"""

import numpy as np

from agent.data.transitions import Transitions
from agent.gossip.team import Team
from agent.model.gp.basis import Basis
from agent.model.gp.posterior import Posterior
from agent.model.gp.statistics import Statistics
from agent.model.heads import CAUSES
from agent.model.kernel import Kernel
from agent.model.moments import Moments
from ogmarl.tasks import Term

REACH = 0.35  # the lengthscale, as a share of the data's radius
NOISE = np.array([[0.05], [1.0]])  # σ² and s²


def fit_support(team: Team, data: Transitions, moments: Moments, points: int, rng: np.random.Generator) -> Posterior:
    """A GP that has been told 1 at every sample, and falls back to 0 away from them."""
    radius = (data.spaces.observation.size + data.spaces.action.size) ** 0.5
    kernel = Kernel((Term("matern", CAUSES, lengthscale=REACH * radius),), data.spaces)
    basis = Basis.from_arrays(kernel.blocks, team.spread(kernel.basis(moments, points, rng, None).arrays()))
    own = Statistics.of(basis, data.inputs, np.ones((len(data), 1)))
    return Posterior(basis, Statistics.unpack(team.total({"": own.pack()}, basis.fingerprint)[""], basis.size), NOISE)
