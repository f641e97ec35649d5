import numpy as np
import pytest
from scipy.spatial.distance import cdist

from agent.model.gp.basis import Basis
from agent.model.gp.evidence import best_noise
from agent.model.gp.features import PROFILES, InducingPoints
from agent.model.gp.posterior import Posterior
from agent.model.gp.statistics import Statistics

KERNELS = {
    "rbf": lambda r: np.exp(-(r**2) / 2),
    "matern": lambda r: (1 + 5**0.5 * r + 5 * r**2 / 3) * np.exp(-(5**0.5) * r),
}


def basis_on(points, kind="rbf", length=1.0):
    size = points.shape[1]
    theta = {"log_weights": np.zeros(1), "points.0": points, "log_lengths.0": np.full(size, np.log(length))}
    return Basis(np.zeros(size), np.ones(size), (InducingPoints(kind, list(range(size))),), theta)


@pytest.mark.parametrize("kind", PROFILES)
def test_with_its_points_on_the_data_the_sparse_gp_is_the_exact_one(kind):
    rng = np.random.default_rng(0)
    x, test, y = rng.uniform(-3, 3, (20, 2)), rng.uniform(-5, 5, (40, 2)), rng.normal(size=(20, 2))
    basis, noise = basis_on(x, kind, 0.7), np.array([[0.1, 0.02], [2.0, 0.5]])
    posterior = Posterior(basis, Statistics.of(basis, x, y), noise)
    for j, (variance, signal) in enumerate(noise.T):
        cross = signal * KERNELS[kind](cdist(test, x) / 0.7)
        solved = np.linalg.solve(signal * KERNELS[kind](cdist(x, x) / 0.7) + variance * np.eye(20), cross.T)
        assert np.allclose(posterior.mean(test)[:, j], y[:, j] @ solved, atol=1e-3)
        assert np.allclose(posterior.variance(test)[:, j], signal - (cross * solved.T).sum(1), atol=1e-3)


def test_the_variance_falls_where_there_is_data_and_only_there():
    """The paper's eqs. 15 and 16 give the same variance at both points."""
    x = np.random.default_rng(0).uniform(-1, 1, (1000, 1))
    basis = basis_on(np.linspace(-10, 10, 50)[:, None])
    posterior = Posterior(basis, Statistics.of(basis, x, np.sin(x)), np.array([[0.01], [1.0]]))
    visited, unvisited, beyond_the_points = posterior.variance(np.array([[0.0], [8.0], [40.0]]))[:, 0]
    assert visited < 1e-4
    assert unvisited == pytest.approx(1, abs=1e-3)
    assert beyond_the_points == pytest.approx(1, abs=1e-3)


def test_packed_statistics_add_to_those_of_the_joined_data():
    rng = np.random.default_rng(0)
    x, y, basis = rng.normal(size=(3000, 2)), rng.normal(size=(3000, 3)), basis_on(rng.normal(size=(9, 2)))
    packed = Statistics.of(basis, x[:70], y[:70]).pack() + Statistics.of(basis, x[70:], y[70:]).pack()
    total, phi = Statistics.unpack(packed, 9), basis.features(x)
    assert len(packed) == 9 * 10 // 2 + 9 * 3 + 3 + 2
    assert np.allclose(total.gram, phi.T @ phi)
    assert np.allclose(total.cross, phi.T @ y)
    assert np.allclose(total.square, (y * y).sum(0))
    assert (total.count, total.prior) == (3000, 3000)


def test_the_sums_alone_give_each_outputs_noise():
    rng = np.random.default_rng(0)
    x, basis = rng.uniform(-3, 3, (2000, 1)), basis_on(np.linspace(-3, 3, 20)[:, None])
    y = np.sin(x) + rng.normal(size=(2000, 2)) * [0.05, 0.5]
    assert np.sqrt(best_noise(Statistics.of(basis, x, y))[0]) == pytest.approx([0.05, 0.5], rel=0.1)
