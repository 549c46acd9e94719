"""Random DAGs against a brute force that lists every path, and against linear algebra."""

import random
from itertools import combinations, pairwise

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from civlearn import InputError
from civlearn.graph import check, find, parse, roles


def random_dag(seed, size=8, density=None, hidden=0.25):
    rng = random.Random(seed)
    order = [f"V{at}" for at in range(size)]
    for at, name in zip(sorted(rng.sample(range(size // 2, size), 2)), "WY", strict=True):
        order[at] = name
    density = density or rng.uniform(0.2, 0.5)
    dag = nx.DiGraph()
    dag.add_nodes_from((node, {"latent": node[0] == "V" and rng.random() < hidden}) for node in order)
    dag.add_edges_from(pair for pair in combinations(order, 2) if rng.random() < density)
    dag.add_edge(*rng.choice([("W", "Y"), ("W", "Y"), (order[0], "W")]))
    return dag


def subsets(nodes):
    return [set(chosen) for size in range(len(nodes) + 1) for chosen in combinations(nodes, size)]


def others(dag):
    return [node for node in dag if node not in ("W", "Y")]


def is_open(dag, path, conditioned):
    for before, node, after in zip(path, path[1:], path[2:], strict=False):
        if dag.has_edge(before, node) and dag.has_edge(after, node):
            if not conditioned & ({node} | nx.descendants(dag, node)):
                return False
        elif node in conditioned:
            return False
    return True


def valid_sets(dag, instrument):
    """Every valid conditioning set, from the definition alone."""
    affected = nx.descendants(dag, "W") | nx.descendants(dag, "Y")
    allowed = [node for node in others(dag) if node not in affected and not dag.nodes[node]["latent"]]
    if instrument not in allowed:
        return []
    cut = nx.DiGraph(dag)
    cut.remove_edges_from(dag.out_edges("W"))
    to_treatment = list(nx.all_simple_paths(dag.to_undirected(), instrument, "W"))
    to_outcome = list(nx.all_simple_paths(cut.to_undirected(), instrument, "Y"))
    return [
        chosen
        for chosen in subsets([node for node in allowed if node != instrument])
        if any(is_open(dag, path, chosen) for path in to_treatment)
        and not any(is_open(cut, path, chosen) for path in to_outcome)
    ]


def test_check_agrees_with_brute_force_and_names_a_path_that_is_open():
    seen = set()
    for seed in range(40):
        dag = random_dag(seed, size=7)
        for instrument in others(dag):
            truth = valid_sets(dag, instrument)
            for chosen in subsets([node for node in others(dag) if node != instrument]):
                verdict = check(dag, "W", "Y", instrument, chosen)
                assert verdict.valid == (chosen in truth), (seed, verdict)
                seen.add(verdict.failed)
                if verdict.failed == "exclusion":
                    path, arrows = verdict.path.split()[::2], verdict.path.split()[1::2]
                    assert (path[0], path[-1], len(set(path))) == (instrument, "Y", len(path))
                    assert is_open(dag, path, chosen)
                    for pair, arrow in zip(pairwise(path), arrows, strict=True):
                        assert dag.has_edge(*(pair if arrow == "->" else pair[::-1]))
    assert seen == {None, "observed", "pretreatment", "exclusion", "relevance"}


def test_find_is_as_complete_as_it_claims():
    only_through_colliders = 0
    for seed in range(200):
        dag = random_dag(seed, size=9)
        truth = {node: sets for node in others(dag) if (sets := valid_sets(dag, node))}
        ancestral = {
            node
            for node, sets in truth.items()
            if any(chosen <= nx.ancestors(dag, node) | nx.ancestors(dag, "Y") for chosen in sets)
        }
        only_through_colliders += len(truth) - len(ancestral)
        small = find(dag, "W", "Y")
        dag.add_nodes_from(range(13))  # too many nodes to try every set
        large = find(dag, "W", "Y")
        assert {found.name for found in small} == set(truth), seed
        assert {found.name for found in large} >= ancestral, seed
        assert bool(large) == bool(truth), seed
        assert all(set(found.given) in truth[found.name] for found in small + large), seed
    assert only_through_colliders > 0


@settings(derandomize=True, deadline=None, max_examples=300, database=None)
@given(st.integers(0, 10**6))
def test_roles_recover_the_total_effect_of_a_linear_model(seed):
    dag = random_dag(seed, size=11, density=0.25)
    nodes = list(dag)
    columns = [node for node in nodes if not dag.nodes[node]["latent"]]
    if not find(dag, "W", "Y"):
        with pytest.raises(InputError, match="no column is a valid instrument"):
            roles(dag, "W", "Y", columns)
        return
    instruments, covariates = roles(dag, "W", "Y", columns)
    weights = nx.to_numpy_array(dag) * np.random.default_rng(seed).uniform(0.5, 1.5, (len(nodes),) * 2)
    total = np.linalg.inv(np.eye(len(nodes)) - weights)
    covariance, held = total.T @ total, [nodes.index(node) for node in covariates]
    partial = covariance - covariance[:, held] @ np.linalg.solve(
        covariance[np.ix_(held, held)], covariance[held]
    )
    w, y = nodes.index("W"), nodes.index("Y")
    for z in map(nodes.index, instruments):
        assert partial[z, y] / partial[z, w] == pytest.approx(total[w, y], abs=1e-6)


@pytest.mark.parametrize("density", [0.01, 0.5])
def test_five_hundred_nodes(density):
    dag = random_dag(0, size=500, density=density, hidden=0.1)
    dag.add_edges_from([("Z", "W"), ("A", "Z"), ("A", "Y")])
    found = {instrument.name: instrument.given for instrument in find(dag, "W", "Y")}
    assert found["Z"] == ("A",)
    cut = parse(dag)
    cut.remove_edges_from(dag.out_edges("W"))
    for name in list(found)[-3:]:
        assert nx.is_d_separator(cut, name, "Y", set(found[name]))
        assert not nx.is_d_separator(dag, name, "W", set(found[name]))
