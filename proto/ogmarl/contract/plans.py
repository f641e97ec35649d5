"""Gossip plans: rounds of sending and mixing that leave agents with the sum of their vectors."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, repeat
from typing import Any

import networkx as nx
import numpy as np

from ogmarl import limits
from ogmarl.arrays import Array
from ogmarl.contract.graph import Network
from ogmarl.contract.topology import Gossip, Invalid

EXACT = 1e-10
SMALL_TEAM = 128
AUTO_BUDGET = 4  # `auto` takes `fitted` while that needs at most this many times the tree's messages


@dataclass(frozen=True)
class Links:
    """The entries of a sparse matrix. Each is one message."""

    receivers: Array
    senders: Array
    weights: Array
    count: int

    @cached_property
    def matrix(self) -> Any:
        if self.count > SMALL_TEAM:
            from scipy.sparse import csr_array  # slow to import

            return csr_array((self.weights, (self.receivers, self.senders)), (self.count, self.count))
        matrix = np.zeros((self.count, self.count))
        matrix[self.receivers, self.senders] = self.weights
        return matrix


@dataclass(frozen=True)
class Round:
    """x ← gain · links @ x + own · x + previous · (x of the round before)."""

    links: Links
    own: Array
    previous: float = 0.0
    gain: float = 1.0

    @property
    def changed(self) -> Array:
        """The agents whose vectors it may change."""
        return np.union1d(self.links.receivers, np.flatnonzero((self.own != 1) | (self.previous != 0)))

    def apply(self, x: Array, before: Array) -> Array:
        mixed: Array = self.gain * (self.links.matrix @ x) + self.own[:, None] * x
        return mixed + self.previous * before if self.previous else mixed


@dataclass(frozen=True)
class Plan:
    method: str
    rounds: tuple[Round, ...]
    scale: float = 1.0  # applied after the last round
    error: float = 0.0  # max|result − 1| when run on the identity

    @property
    def messages(self) -> int:
        return sum(len(round_.links.weights) for round_ in self.rounds)


def plan_consensus(network: Network, gossip: Gossip) -> Plan:
    """A certified plan by the chosen method. Raises Invalid if that method cannot be exact on this graph."""
    count = len(network.names)
    if gossip.method == "average":
        rounds = repeat(_mixing(network.weights), limits.GOSSIP_ROUNDS if gossip.rounds is None else gossip.rounds)
        plan = _certify("average", rounds, count, scale=count, stop=gossip.rounds is None)
        if gossip.rounds is None and plan.error > EXACT:
            raise Invalid(("gossip", "method"), f"average is not exact in {limits.GOSSIP_ROUNDS} rounds; use tree")
        return plan
    if gossip.method != "tree":
        affordable = AUTO_BUDGET * (count - 1) // max(1, network.graph.number_of_edges())
        rounds_ = islice(_fitted(network.weights), affordable if gossip.method == "auto" else None)
        plan = _certify("fitted", rounds_, count, scale=count, stop=True)
        if plan.error <= EXACT:
            return plan
        if gossip.method == "fitted":
            raise Invalid(("gossip", "method"), "rounding keeps fitted from being exact on this graph; use tree")
    _, gather, spread = plan_tree(network)
    x, steps = np.eye(count), gather.rounds + spread.rounds
    for round_ in steps:  # in place, since a deep tree has many rounds that each change few rows
        rows = round_.changed
        x[rows] = round_.links.matrix[rows] @ x + round_.own[rows, None] * x[rows]
    return Plan("tree", steps, error=float(np.abs(x - 1).max()))


def plan_tree(network: Network) -> tuple[str, Plan, Plan]:
    """The root of a shallow spanning tree, a plan that sums up to it, and a plan that copies down from it."""
    graph, count = network.graph, len(network.names)
    far = list(nx.single_source_shortest_path_length(graph, 0))[-1]
    longest = list(nx.single_source_shortest_path(graph, far).values())[-1]
    root = longest[len(longest) // 2]
    parent = {child: above for above, child in nx.bfs_edges(graph, root)}
    up, down = [], []
    for layer in islice(nx.bfs_layers(graph, root), 1, None):
        nodes, parents, ones = np.array(layer), np.array([parent[node] for node in layer]), np.ones(len(layer))
        up.append(Round(Links(parents, nodes, ones, count), np.ones(count)))
        down.append(Round(Links(nodes, parents, ones, count), 1.0 - np.bincount(layer, None, count)))
    return network.names[root], Plan("gather", tuple(reversed(up))), Plan("spread", tuple(down))


def _certify(method: str, rounds: Iterator[Round], count: int, scale: float, stop: bool) -> Plan:
    """Run the rounds on the identity matrix; with `stop`, only until they are exact."""
    x = before = np.eye(count)
    taken = []
    for round_ in rounds:
        if stop and np.abs(scale * x - 1).max() <= EXACT:
            break
        x, before = round_.apply(x, before), x
        taken.append(round_)
    return Plan(method, tuple(taken), scale, float(np.nan_to_num(np.abs(scale * x - 1).max(), nan=np.inf)))


def _mixing(weights: Array) -> Round:
    receivers, senders = np.nonzero(weights - np.diag(weights.diagonal()))
    return Round(Links(receivers, senders, weights[receivers, senders], len(weights)), weights.diagonal())


def _fitted(weights: Array) -> Iterator[Round]:
    """x ← a W x + b x + c x_prev: the polynomials that are orthogonal on W's spectrum, each with p(1) = 1."""
    symmetric = (weights + weights.T) / 2
    np.fill_diagonal(symmetric, symmetric.diagonal() + 1 - symmetric.sum(1))
    mixing = _mixing(symmetric)
    lam = np.linalg.eigvalsh(symmetric)[:-1]
    lam = lam[np.diff(lam, prepend=-np.inf) > 1e-9]
    mass = 1 - lam  # ⟨f, g⟩ = Σ (1 − λ) f g
    p, q = np.ones_like(lam), np.zeros_like(lam)
    for _ in range(2 * len(lam) + 10):  # rounding makes tree-like graphs need more rounds than eigenvalues
        if not mass @ (p * p) > 0:
            return
        alpha = mass @ (lam * p * p) / (mass @ (p * p))
        gamma = mass @ (lam * p * q) / (mass @ (q * q)) if q.any() else 0.0
        a, b, c = np.array([1, -alpha, -gamma]) / (1 - alpha - gamma)
        yield Round(mixing.links, a * mixing.own + b, c, a)
        p, q = (a * lam + b) * p + c * q, p
