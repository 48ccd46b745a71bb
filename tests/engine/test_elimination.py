"""Nested dissection against the dense solution."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rbnc.rbnc_plugin.engine.block.elimination import Dissection, Normals


@given(st.lists(st.lists(st.integers(0, 15), max_size=6, unique=True), min_size=1, max_size=12))
def test_it_gives_the_dense_solution_and_covariances(blocks):
    rng, unknowns = np.random.default_rng(0), [np.array(block, int) for block in blocks]
    matrix, vector, normals = np.zeros((16, 16)), np.zeros(16), []
    for own in unknowns:
        design = rng.normal(size=(len(own) + 3, len(own)))
        normals.append(Normals(design.T @ design, rng.normal(size=len(own))))
        matrix[np.ix_(own, own)] += normals[-1].matrix
        vector[own] += normals[-1].vector
    matrix += np.diag(np.diagonal(matrix) == 0)  # unknowns that no block has
    covariance = np.linalg.inv(matrix)

    solution = Dissection(unknowns).solve(normals)
    for own, mean, block in zip(unknowns, solution.means, solution.covariances):
        assert mean == pytest.approx((covariance @ vector)[own])
        assert block == pytest.approx(covariance[np.ix_(own, own)])
    gain = vector @ covariance @ vector - np.linalg.slogdet(matrix)[1]
    assert solution.gain == pytest.approx(gain)
