"""One agent's share of the evidence's gradient in the lengthscales and inducing points."""

import torch

from agent.model.gp.basis import Basis
from agent.model.gp.statistics import Statistics
from ogmarl.arrays import Array, Arrays


def share_of_gradient(basis: Basis, x: Array, y: Array, slope: Statistics) -> Arrays:
    """∂⟨G, S(θ)⟩/∂θ for this agent's sums S, with the team's slope G held fixed."""
    theta = {key: torch.tensor(value, requires_grad=True) for key, value in basis.theta.items()}
    traced = Basis(torch.tensor(basis.centre), torch.tensor(basis.gain), basis.blocks, theta, torch)
    phi = traced.features(torch.tensor(x))
    pull = 2 * phi.detach().numpy() @ slope.gram + y @ slope.cross.T  # ∂⟨G, S⟩/∂Φ
    total = (phi * torch.from_numpy(pull)).sum() + slope.prior * traced.prior_variance(torch.tensor(x)).sum()
    gradients = torch.autograd.grad(total, list(theta.values()))
    return {key: gradient.numpy() for key, gradient in zip(theta, gradients, strict=True)}
