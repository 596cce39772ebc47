"""quantecon: Markov chains, dynamic programs, games and grids."""

import importlib

import numpy as np

from benchmarks.libraries import hot


def _library():
    return importlib.import_module("quantecon")


def _chain(rng, states):
    return _library().MarkovChain(rng.dirichlet(np.ones(states), states))


def _bellman(rng, states=20_000, actions=30):
    import scipy.sparse

    pairs = states * actions
    moves = (np.ones(pairs), rng.integers(0, states, pairs), np.arange(pairs + 1))
    problem = _library().markov.DiscreteDP(
        rng.random(pairs), scipy.sparse.csr_matrix(moves), 0.9, *np.divmod(np.arange(pairs), actions)
    )
    problem.compute_greedy(rng.random(states))


def _state_space(rng):
    model = _library().LinearStateSpace(rng.random((12, 12)) / 12, np.eye(12), np.ones((1, 12)))
    model.simulate(20_000, random_state=0)


def _linear_program(rng):
    solve = _library().optimize.linprog_simplex.py_func
    solve(rng.random(200), A_ub=rng.random((150, 200)), b_ub=1 + rng.random(150))


def _nearest(rng):
    _library().cartesian_nearest_index(rng.random((30_000, 3)), [np.linspace(0, 1, 50)] * 3)


hot(
    "quantecon.markov.gth_solve:_gth_solve_jit",
    lambda rng: _library().gth_solve(_chain(rng, 300).P),
    restore=(0, 1),
)
hot(
    "quantecon.markov.core:_generate_sample_paths",
    lambda rng: _chain(rng, 100).simulate(1000, num_reps=100, random_state=0),
)
hot("quantecon.markov.approximation:_fill_tauchen", lambda rng: _library().tauchen(300, 0.9, 0.1))
hot("quantecon.markov.ddp:_s_wise_max_argmax", _bellman)
hot("quantecon._lss:simulate_linear_model", _state_space)
hot(
    "quantecon.optimize.linprog_simplex:solve_tableau",
    _linear_program,
    through=["solve_phase_1"],
    restore=(0, 1),
)
hot("quantecon._gridtools:_cartesian_nearest_indices", _nearest)
hot("quantecon.quad:_qnwlege1", lambda rng: _library().quad.qnwlege(600, 0.0, 1.0))
hot("quantecon:gini_coefficient", lambda rng: _library().gini_coefficient(rng.random(3000)))
hot("quantecon:simplex_grid", lambda rng: _library().simplex_grid(5, 45), dtype="int64")
hot(
    "quantecon.game_theory.game_generators.bimatrix_generators:_populate_blotto_payoff_arrays",
    lambda rng: _library().game_theory.blotto_game(4, 12, 0.3, random_state=0),
)
