import numpy as np
import pytest
from scipy.sparse import csgraph

import surefold as sf
from examples import floyd_warshall, nbody


def gravity_in_float64(state, steps, dt, softening):
    position, velocity, mass = np.split(state.astype(np.float64), [3, 6], axis=1)
    for _ in range(steps):
        apart = position[None] - position[:, None]
        cubed = ((apart**2).sum(axis=2, keepdims=True) + softening**2) ** 1.5
        velocity = velocity + dt * (mass[None] * apart / cubed).sum(axis=1)
        position = position + dt * velocity
    return np.hstack([position, velocity, mass])


@pytest.mark.parametrize("count", [0, 1, 2, 257])
def test_nbody_follows_float64_numpy(count):
    start = nbody.initial_state(count)
    state = nbody.simulate(start)
    assert isinstance(state, sf.Array) and state.dtype == np.float32
    np.testing.assert_allclose(state, gravity_in_float64(start, 10, 0.01, 0.05), atol=2e-5)


def test_nbody_has_the_same_bits_on_the_python_device():
    start = nbody.initial_state(19)
    with sf.options(device="python"):
        expected = nbody.simulate(start, steps=2)
    assert nbody.simulate(start, steps=2).tolist() == expected.tolist()


def test_nbody_refuses_rows_of_another_width():
    with pytest.raises(ValueError, match="7"):
        nbody.simulate(np.zeros((3, 6)))


@pytest.mark.parametrize(("example", "output"), [(nbody, "-1.95109\n"), (floyd_warshall, "9.0\n")])
def test_examples_print_their_answers(example, output, capsys, monkeypatch):
    monkeypatch.setattr("sys.argv", ["example"])
    example.main()
    assert capsys.readouterr().out == output


def test_examples_are_strict():
    assert nbody.step.strict and floyd_warshall.relax.strict


@pytest.mark.parametrize("count", [1, 2, 9, 257])
def test_floyd_warshall_matches_bellman_ford_with_negative_edges(count):
    rng = np.random.default_rng(count)
    potential = rng.integers(0, 40, count)  # Differences of a potential cancel around any cycle.
    weights = rng.integers(1, 20, (count, count)) + potential[:, None] - potential + 0.0
    weights[rng.random((count, count)) > 3 / (count + 3)] = np.inf
    expected = csgraph.bellman_ford(csgraph.csgraph_from_dense(weights, null_value=np.inf))
    with sf.options(workers=3, chunk_size=16):
        np.testing.assert_array_equal(floyd_warshall.shortest_paths(weights), expected)


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([[0, np.nan], [1, 0]], "NaN"),
        ([[0, -np.inf], [1, 0]], "-inf"),
        ([[-1]], "negative cycle"),
        ([[0, 1, np.inf], [np.inf, 0, 1], [-3, np.inf, 0]], "negative cycle"),
        ([[0, 1, 2], [3, 4, 5]], "n, n"),
    ],
)
def test_floyd_warshall_refuses_graphs_without_shortest_paths(weights, message):
    with pytest.raises(ValueError, match=message):
        floyd_warshall.shortest_paths(weights)


def test_floyd_warshall_of_no_vertices():
    assert floyd_warshall.shortest_paths(np.empty((0, 0))).shape == (0, 0)
