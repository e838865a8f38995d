import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.sparse.linalg import aslinearoperator

from theory.matrices import ridge
from theory.matrices.operator import as_operator

FORMS = [np.asarray, sparse.csr_array, aslinearoperator]


def by_least_squares(A, r, shift):
    stacked = np.vstack([A, np.sqrt(shift) * np.eye(A.shape[1])])
    return np.linalg.lstsq(stacked, np.r_[r, np.zeros(A.shape[1])], rcond=1e-13)[0]


def assert_close(found, expected, tol=1e-9):
    assert np.linalg.norm(found - expected) <= tol * np.linalg.norm(expected)


@pytest.mark.parametrize("form", FORMS)
@given(
    shape=st.tuples(st.integers(1, 12), st.integers(1, 12), st.integers(1, 14)),
    unit=st.sampled_from([1e-8, 1, 1e8]),
    shift=st.sampled_from([0, 1e-3, 1, 50]),
)
def test_every_shape_rank_and_unit(form, shape, unit, shift):
    rng, (rows, columns, rank) = np.random.default_rng(shape), shape
    A = unit * rng.standard_normal((rows, rank)) @ rng.standard_normal((rank, columns))
    r, shift, operator = rng.standard_normal(rows), shift * unit**2, as_operator(form(A))
    expected = by_least_squares(A, r, shift)
    assert_close(operator.ridge_solve(r, shift), expected)
    trace = sum(by_least_squares(A, A[:, i], shift)[i] for i in range(columns))
    assert operator.leverage(shift) == pytest.approx(trace / columns)
    assert_close(operator.ridge_solve(r, shift), expected)  # now from the spectrum


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("limit", [10, 10**7])
@pytest.mark.parametrize("shape", [(60, 90), (90, 60)])
def test_a_batch_has_a_shift_for_each_column(form, limit, shape, monkeypatch):
    monkeypatch.setattr(ridge, "DENSE_ENTRIES", limit)
    rng = np.random.default_rng(0)
    A, r = 1e-9 * rng.standard_normal(shape), 1e-12 * rng.standard_normal((shape[0], 3))
    A[0], A[:, 0] = A[1], A[:, 1]
    shifts, operator = np.array([0, 1e-18, 1e-16]), as_operator(form(A))
    for found, column, shift in zip(operator.ridge_solve(r, shifts).T, r.T, shifts, strict=True):
        assert_close(found, by_least_squares(A, column, shift))
    assert operator.leverage(shifts) == pytest.approx(as_operator(A).leverage(shifts), abs=0.05)


@pytest.mark.parametrize("shape", [(20, 30), (30, 20)])
def test_the_condition_number_is_not_squared(shape):
    rng = np.random.default_rng(0)
    U, _, Vt = np.linalg.svd(rng.standard_normal(shape), full_matrices=False)
    A, x = U * np.geomspace(1, 1e-9, 20) @ Vt, Vt.T @ rng.standard_normal(20)
    assert_close(as_operator(A).ridge_solve(A @ x, 0), x, 1e-6)


def test_a_large_banded_matrix_is_factorised(monkeypatch):
    monkeypatch.delattr(ridge, "lsqr")
    D = sparse.diags_array([-1.0, 1.0], offsets=[0, 1], shape=(19_999, 20_000))
    x = np.random.default_rng(0).standard_normal(20_000)
    assert_close(as_operator(D).ridge_solve(D @ x, 0), x - x.mean(), 1e-7)


def test_a_factor_is_made_once_and_many_shifts_share_a_spectrum(monkeypatch):
    made, original = [], ridge.inverse
    monkeypatch.setattr(ridge, "inverse", lambda *args: made.append(1) or original(*args))
    A = as_operator(np.random.default_rng(0).standard_normal((5, 9)))
    for _ in range(30):
        A.ridge_solve(np.ones(5), 0.5)
    assert len(made) == 1
    for shift in range(100):
        A.ridge_solve(np.ones(5), shift)
    assert len(made) < 20


def test_a_zero_matrix_corrects_nothing():
    A = as_operator(np.zeros((2, 3)))
    assert not A.ridge_solve(np.ones(2), 0).any() and A.leverage(0) == 0
