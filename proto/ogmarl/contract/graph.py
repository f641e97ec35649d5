"""Who gossips with whom, and with what weights."""

import itertools
import math
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property

import networkx as nx
import numpy as np

from ogmarl.arrays import Array
from ogmarl.contract.topology import Invalid, Topology, suggest

TOLERANCE = 1e-6  # on the sums of weights that were typed by hand


def _grid(count: int) -> nx.Graph[int]:
    """Filled row by row, as nearly square as it can be."""
    width = math.ceil(math.sqrt(count))
    across = [(i - 1, i) for i in range(count) if i % width]
    return nx.Graph(across + [(i - width, i) for i in range(width, count)])


def _expander(count: int) -> nx.Graph[int]:
    """The first connected 4-regular graph of a fixed random sequence."""
    graph: nx.Graph[int] = nx.complete_graph(count) if count <= 5 else nx.empty_graph(count)
    seeds = itertools.count()
    while not nx.is_connected(graph):
        graph = nx.random_regular_graph(4, count, next(seeds))
    return graph


GRAPHS: dict[str, Callable[[int], nx.Graph[int]]] = {
    "cycle": nx.cycle_graph,
    "path": nx.path_graph,
    "star": lambda count: nx.star_graph(count - 1),
    "complete": nx.complete_graph,
    "grid": _grid,
    "expander": _expander,
}


@dataclass(frozen=True)
class Network:
    """A connected graph on the agents, whose nodes are the positions in `names`."""

    names: list[str]
    graph: nx.Graph[int]
    given_weights: Array | None = None

    @classmethod
    def of(cls, topology: Topology) -> Network:
        """Raises Invalid unless gossip converges on the topology's graph."""
        names, spec = topology.names, topology.graph
        graph: nx.Graph[int] = nx.empty_graph(len(names))
        if spec.name:
            graph.add_edges_from((a, b) for a, b in GRAPHS[spec.name](len(names)).edges if a != b)
        index = {name: i for i, name in enumerate(names)}
        for i, (a, b) in enumerate(spec.edges or []):
            for end in (a, b):
                if end not in index:
                    raise Invalid(("graph", "edges", i), f"unknown agent {end!r}; {suggest(end, names)}")
            if a == b:
                raise Invalid(("graph", "edges", i), f"an edge joins {a!r} to itself")
            graph.add_edge(index[a], index[b])
        reached = max(nx.connected_components(graph), key=len)
        if cut_off := [name for i, name in enumerate(names) if i not in reached]:
            raise Invalid(("graph", "edges"), f"the graph is disconnected; cut off: {', '.join(cut_off)}")
        if spec.weights is None:
            return cls(names, graph)
        if len(spec.weights) != len(names) or any(len(row) != len(names) for row in spec.weights):
            raise Invalid(("graph", "weights"), f"expected {len(names)} rows of {len(names)} numbers")
        network = cls(names, graph, np.array(spec.weights))
        network._check_weights()
        return network

    @cached_property
    def adjacency(self) -> Array:
        return nx.to_numpy_array(self.graph, range(len(self.names))) > 0

    @cached_property
    def weights(self) -> Array:
        """W: the given matrix, or Metropolis weights, 1/(1 + the larger degree) on each edge."""
        if self.given_weights is not None:
            return self.given_weights
        degree = self.adjacency.sum(1)
        weights: Array = self.adjacency / (1 + np.maximum(degree, degree[:, None]))
        np.fill_diagonal(weights, 1 - weights.sum(1))
        return weights

    @cached_property
    def mixing_rate(self) -> float:
        """The factor by which a round of plain averaging shrinks disagreement, in the long run."""
        disagreement = self.weights - 1 / len(self.names)
        spectrum = np.linalg.eigvalsh(disagreement) if self.given_weights is None else np.linalg.eigvals(disagreement)
        return float(np.abs(spectrum).max())

    def neighbours(self, name: str) -> list[str]:
        return [self.names[i] for i in sorted(self.graph[self.names.index(name)])]

    def beyond(self, name: str, edges: int) -> list[str]:
        near = nx.single_source_shortest_path_length(self.graph, self.names.index(name), edges)
        return [other for i, other in enumerate(self.names) if i not in near]

    def parts(self, members: Collection[str], broken: Collection[tuple[str, str]]) -> list[Network]:
        """What stays connected among `members` without the `broken` edges. Parts take Metropolis weights."""
        if len(members) == len(self.names) and not broken:
            return [self]
        graph = self.graph.subgraph(i for i, name in enumerate(self.names) if name in members).copy()
        graph.remove_edges_from((self.names.index(a), self.names.index(b)) for a, b in broken)
        parts = []
        for nodes in sorted(map(sorted, nx.connected_components(graph))):
            part = nx.relabel_nodes(graph.subgraph(nodes), {node: i for i, node in enumerate(nodes)})
            parts.append(Network([self.names[node] for node in nodes], part))
        return parts

    def _check_weights(self) -> None:
        weights, where = self.weights, ("graph", "weights")
        for i, j in np.argwhere(weights < 0).tolist():
            raise Invalid((*where, i, j), "not doubly stochastic: a weight is negative")
        for axis, line in ((1, "row"), (0, "column")):
            for name, total in zip(self.names, weights.sum(axis), strict=True):
                if abs(total - 1) > TOLERANCE:
                    raise Invalid(where, f"not doubly stochastic: the {line} of {name} sums to {total:.7g}")
        for i, j in np.argwhere((weights > 0) & ~self.adjacency).tolist():
            if i != j:
                raise Invalid((*where, i, j), f"{self.names[i]} and {self.names[j]} have a weight but no edge")
        if self.mixing_rate > 1 - TOLERANCE:
            raise Invalid(where, "gossip would never converge: the weights are periodic, or leave a group alone")
