"""The searches against twins that count every pair, on correlations from a coarse grid, which makes many ties."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dfs.measures import correlations as cache
from dfs.measures.correlations import Correlations
from dfs.search import best_first as searches
from dfs.search import merit as merits
from dfs.search.backward import backward
from dfs.search.best_first import best_first
from dfs.search.local import locally_predictive
from dfs.search.merit import Merit
from dfs.search.sequential import JointInformation, LeastRedundancy

from tests import slow

weights = st.sampled_from([0.0, 0.25, 1.0, 3.0])
batches = st.sampled_from([1, 4, 30])


@st.composite
def problems(draw):
    n_features, steps = draw(st.integers(1, 30)), draw(st.sampled_from([1, 2, 8, 1024]))
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    su = np.triu(rng.integers(0, steps + 1, (n_features, n_features)) / steps, 1) * draw(st.sampled_from([1, 1 / 8]))
    return rng.integers(0, steps + 1, n_features) / steps, su + su.T


def cache_of(relevance, su, batch, asked=None, **options):
    def counter(anchors, columns, wanted):
        if asked is not None:
            asked.extend(frozenset((anchors[a], columns[c])) for a, c in np.argwhere(wanted))
        return np.where(wanted, su[np.ix_(anchors, columns)], np.nan)

    return Correlations(relevance, counter, batch, **options)


@settings(max_examples=400)
@given(
    problems(), weights, st.integers(1, 6), st.sampled_from([0, 1e-5, 0.01, 0.1]), st.sampled_from([2, 5, 99]), batches
)
def test_pruned_search_equals_unpruned(problem, weight, max_stale, margin, max_features, batch):
    asked = []
    correlations = cache_of(*problem, batch, asked)
    found = best_first(Merit(correlations, weight), max_stale, margin, max_features)
    assert tuple(found) == slow.best_first(*problem, weight, max_stale, margin, max_features)
    assert len(set(asked)) == len(asked) == correlations.n_pairs


@settings(max_examples=200)
@given(problems(), weights, st.integers(1, 6), batches)
def test_a_cache_that_forgets_changes_nothing_and_stays_small(problem, weight, max_stale, batch):
    correlations, sizes = cache_of(*problem, batch), []
    count = correlations._counter
    correlations._counter = lambda *pairs: (sizes.append(correlations._held.values.size), count(*pairs))[1]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cache, "_MOST_HELD", 20)
        patch.setattr(searches, "MOST_PAIRS_AT_ONCE", 10)
        found = best_first(Merit(correlations, weight), max_stale, 0, 99)
    assert tuple(found) == slow.best_first(*problem, weight, max_stale, 0, 99)
    assert max(sizes, default=0) <= 20 + 2 * (max_stale + 5) * len(problem[0])


@given(problems(), weights, st.sampled_from([0.1, 0.5]), batches)
def test_no_search_keeps_a_copy(problem, weight, most, batch):
    """To the twins, a copy is a pair so redundant that no subset which holds it has any merit."""
    relevance, su = problem
    merit = Merit(cache_of(relevance, su, batch), weight + 0.25, most)
    forbidding = np.where(su > most, np.inf, su)
    found = best_first(merit, 1, 0, 99).subset
    assert found == slow.best_first(relevance, forbidding, weight + 0.25, 1, 0, 99)[0]
    local = locally_predictive(merit, found, np.ones(len(su), bool), 99)
    assert local == slow.locally_predictive(relevance, forbidding, found)
    for subset in (best_first(merit, 5, 0, 99).subset, backward(merit, 0.0, 99).subset):
        assert (su[np.ix_(subset, subset)] <= most).all()


@pytest.mark.parametrize("criterion", [LeastRedundancy, JointInformation])
def test_sums_of_many_large_terms_do_not_overflow(criterion):
    n_picks = 5000
    scores = criterion(np.full(n_picks + 1, 12.0), np.full(n_picks + 1, 12.0), n_picks + 1)
    scores.absorb(np.array([0]), np.full((n_picks, 1), 12.0), np.True_)
    scores.n_known[0] = n_picks
    assert scores.bounds(np.arange(1, n_picks + 1))[0] == (0 if criterion is LeastRedundancy else 24)


@given(problems(), weights)
def test_copies_change_nothing_in_a_backward_search(problem, weight):
    relevance, su = problem[0], problem[1] / 2
    twice = np.tile(su + np.eye(len(su)), (2, 2)) - np.eye(2 * len(su))
    alone = backward(Merit(cache_of(relevance, su, 4), weight), 0.0, 99)
    assert backward(Merit(cache_of(np.tile(relevance, 2), twice, 4), weight, 0.99), 0.0, 99) == alone


def test_a_chain_of_near_ties_is_followed_below_the_open_list():
    """Each child is within the margin of the next, so the weakest decides which of the strongest sets the record."""
    relevance = np.array([*(0.5 + np.arange(20) / 256), 1.0])
    su = np.zeros((21, 21))
    for skip in range(4):
        problem = relevance[skip:], su[skip:, skip:]
        found = best_first(Merit(cache_of(*problem, 1), 1.0), 1, 0.01, 2)
        assert tuple(found) == slow.best_first(*problem, 1.0, 1, 0.01, 2)


@given(problems(), weights, st.sampled_from([2, 99]), st.booleans())
def test_backward_equals_its_twin(problem, weight, max_features, cramped):
    with pytest.MonkeyPatch.context() as patch:
        if cramped:
            patch.setattr(merits, "MOST_PAIRS_AT_ONCE", 40)
            patch.setattr(cache, "_MOST_HELD", 50)
        found = backward(Merit(cache_of(*problem, 4), weight), 0.0, max_features)
    assert found.subset == slow.backward(*problem, weight, max_features)


@given(problems(), st.integers(0, 3), batches)
def test_local_pass_equals_its_twin(problem, size, batch):
    subset = list(range(len(problem[0])))[:size]
    merit, eligible = Merit(cache_of(*problem, batch), 1.0), np.ones(len(problem[0]), bool)
    assert locally_predictive(merit, subset, eligible, 99) == slow.locally_predictive(*problem, subset)


def test_weak_features_are_never_counted():
    rng = np.random.default_rng(0)
    relevance = np.append(rng.uniform(0.2, 0.3, 10), rng.uniform(0, 0.01, 1990))
    correlations = cache_of(relevance, np.full((2000, 2000), 1e-5), batch=256)
    assert sorted(best_first(Merit(correlations, 1.0), 5, 0.0, 99).subset) == list(range(10))
    assert correlations.n_pairs < 1000


def test_weka_rules_round_and_replace_zero():
    su = np.array([[0, 9e-7, 0.1], [9e-7, 0, 0], [0.1, 0, 0]])
    correlations = cache_of(np.array([9e-7, 0.1, 0.5]), su, 4, weka_rules=True)
    rounded = float(np.float32(0.1))
    assert correlations.relevance.tolist() == [0, rounded, 0.5]
    assert Merit(correlations, 1.0).against(np.array([0]), np.arange(3)).tolist() == [[0, 1, rounded]]


def test_a_long_search_takes_few_round_trips():
    """Each feature is a little like all others, so that a bound goes stale with every pick."""
    rng = np.random.default_rng(0)
    su = np.triu(rng.exponential(1e-4, (2000, 2000)), 1)
    relevance, su, trips = rng.uniform(0.5, 1, 2000) ** 8, su + su.T, []
    correlations = cache_of(relevance, su, batch=4096)
    count = correlations._counter
    correlations._counter = lambda *pairs: (trips.append(1), count(*pairs))[1]
    found = best_first(Merit(correlations, 1.0), 1, 0.0, 9999).subset
    assert found == best_first(Merit(cache_of(relevance, su, batch=2**22), 1.0), 1, 0.0, 9999).subset
    assert len(found) > 20 * len(trips)
