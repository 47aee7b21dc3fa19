"""Fitting a `Blend`, with its penalties and its weights chosen on held-out interactions."""

import numpy as np
from scipy.sparse import csr_array

from .als import ALS, ALSFit
from .ease import EASE, EASEFit
from .holdout import Judge, subset
from .picks import Blend, PickModel, popularity
from .ranking import Lists, top_unseen

# Each penalty is in the unit of its model.
_ALS_PENALTIES = 0.25 * 1.35 ** np.arange(8)
_EASE_PENALTY, _EASE_PENALTY_STEP, _MAX_EASE_STEPS = 4.0, 3.0, 4
# An inverse costs the cube of its side, and the popular items fill most of the lists.
_TUNED_ITEMS = 2_000
_EASE_SHARES = (0.25, 0.5, 0.75, 0.95)
_FIRST_PASSES, _LATER_PASSES = 5, 3
# Longer lists than are usually shown make the comparison less noisy.
_VALIDATION_SHARE, _VALIDATION_USERS, _VALIDATION_TOP = 0.2, 3_000, 20
_MIN_VALIDATED = 100
# A search goes on past a score that is lower than the best by no more than this factor, which may be noise.
_NEAR_BEST, _BLEND_TIE = 0.99, 0.97
# More factors are tried only if all of these are used, and users and items average so many entries.
_FIRST_FACTORS, _MIN_ENTRIES_FOR_MORE = 64, 32


def fit_picks(
    strengths: csr_array, relevant: np.ndarray | None, max_factors: int, penalty: float | None, seed: int
) -> Blend:
    """Tune on a part of the interactions, and then fit them all.

    ``relevant`` marks the entries that a list should find, or is None for all. A ``penalty`` fixes ALS's.
    """
    rng = np.random.default_rng(seed)
    max_factors = min(max_factors, *strengths.shape)
    n_factors = min(max_factors, _FIRST_FACTORS)
    held = rng.random(strengths.nnz, np.float32) < _VALIDATION_SHARE
    targets = held if relevant is None else held & relevant

    if np.count_nonzero(targets) < _MIN_VALIDATED:
        fit = ALSFit(strengths, n_factors)
        fit.start(rng)
        als = fit.run(_ALS_PENALTIES[0] * fit.penalty_unit if penalty is None else penalty, 3 * _FIRST_PASSES)
        return Blend(als, 0.5, EASEFit(strengths).run(_EASE_PENALTY), 0.5)

    train = subset(strengths, ~held)
    validation = _Validation(train, Judge.of_sample(subset(strengths, targets), _VALIDATION_USERS, rng))
    fit = ALSFit(train, n_factors)
    fit.start(rng)
    als, als_lists = _tune_als(fit, validation, penalty)
    relative_penalty = als.penalty / fit.penalty_unit
    del fit
    is_full = als.items.shape[1] == n_factors < max_factors
    if is_full and strengths.nnz >= _MIN_ENTRIES_FOR_MORE * sum(strengths.shape):
        fit = ALSFit(train, max_factors)
        fit.start(rng, als)
        wider = fit.run(als.penalty, _FIRST_PASSES)
        wider_lists = validation.lists(wider)
        if validation.ndcg(als_lists) < _NEAR_BEST * validation.ndcg(wider_lists):
            als, als_lists, n_factors = wider, wider_lists, max_factors
        del fit, wider

    ease_penalty, ease, ease_lists = _tune_ease(EASEFit(train), validation)
    als_weight, ease_weight = _tune_blend(als, als_lists, ease, ease_lists, validation)
    del ease, train

    fit = ALSFit(strengths, n_factors)
    fit.start(rng, als)
    als = fit.run(relative_penalty * fit.penalty_unit if penalty is None else penalty, _LATER_PASSES)
    del fit
    return Blend(als, als_weight, EASEFit(strengths).run(ease_penalty) if ease_weight else None, ease_weight)


class _Validation:
    """A sample of users, with the interactions that are fitted and a judge of their lists."""

    def __init__(self, train: csr_array, judge: Judge) -> None:
        self.users, self.ndcg = judge.users, judge.ndcg
        self.history = train[judge.users]
        self.popularity = popularity(np.bincount(train.indices, minlength=train.shape[1]), train.shape[0])

    def lists(self, als: ALS, als_weight: float = 1, ease: EASE | None = None, weight: float = 0) -> Lists:
        model = PickModel(Blend(als, als_weight, ease, weight), self.popularity)
        return top_unseen(model.scorer(self.history, als.users[self.users]), self.history, _VALIDATION_TOP)

    def ease_lists(self, ease: EASE) -> Lists:
        """Of the head alone."""
        history, size = self.history[:, ease.head], len(ease.head)
        add = EASE(np.arange(size), ease.weights).adder(history, 1)

        def score(rows: slice) -> np.ndarray:
            block = np.zeros((rows.stop - rows.start, size), np.float32)
            add(block, rows)
            return block

        lists = top_unseen(score, history, _VALIDATION_TOP)
        return Lists(ease.head[lists.columns], lists.scores)


def _tune_als(fit: ALSFit, validation: _Validation, penalty: float | None) -> tuple[ALS, Lists]:
    """Raise the penalty until the lists get worse. Each fit starts from the one before."""
    if penalty is not None:
        als = fit.run(penalty, _FIRST_PASSES + _LATER_PASSES)
        return als, validation.lists(als)
    best_index, best_ndcg = 0, -1.0
    for index, relative_penalty in enumerate(_ALS_PENALTIES):
        als = fit.run(float(relative_penalty) * fit.penalty_unit, _LATER_PASSES if index else _FIRST_PASSES)
        lists = validation.lists(als)
        ndcg = validation.ndcg(lists)
        if ndcg > best_ndcg:
            best, best_index, best_ndcg = (als, lists), index, ndcg
        elif ndcg < _NEAR_BEST * best_ndcg or index > best_index + 1:
            break
    return best


def _tune_ease(fit: EASEFit, validation: _Validation) -> tuple[float, EASE, Lists]:
    """The penalty at a local maximum, with its model and its lists."""

    def trial(penalty: float) -> tuple[float, EASE, Lists]:
        ease = fit.run(penalty)
        return penalty, ease, validation.ease_lists(ease)

    fit.keep_most_popular(_TUNED_ITEMS)
    best = trial(_EASE_PENALTY)
    for step in (_EASE_PENALTY_STEP, 1 / _EASE_PENALTY_STEP):
        for _ in range(_MAX_EASE_STEPS):
            # Only the better one is kept, since the weights are large.
            wanted = best[0] * step
            best = max(best, trial(wanted), key=lambda tried: validation.ndcg(tried[2]))
            if best[0] != wanted:
                break
        if best[0] != _EASE_PENALTY:
            break
    return best


def _tune_blend(
    als: ALS, als_lists: Lists, ease: EASE, ease_lists: Lists, validation: _Validation
) -> tuple[float, float]:
    """The weights of ALS and of EASE. EASE's share is a weighted mean of those near the best."""
    als_size, ease_size = (float(np.abs(one.scores[one.filled]).sum()) for one in (als_lists, ease_lists))
    if not als_size or not ease_size:
        return 1.0, 0.0

    def weights(share: float) -> tuple[float, float]:
        return 1 - share, share * als_size / ease_size

    def trial(als_weight: float, ease_weight: float) -> float:
        return validation.ndcg(validation.lists(als, als_weight, ease, ease_weight))

    ndcgs = {0.0: validation.ndcg(als_lists)}
    for share in _EASE_SHARES:
        ndcgs[share] = trial(*weights(share))
        if ndcgs[share] < _BLEND_TIE * max(ndcgs.values()):
            break
    # The best of a flat, noisy curve is often at an end, and its middle does better on new data.
    margins = np.maximum(np.array(list(ndcgs.values())) - _BLEND_TIE * max(ndcgs.values()), 1e-12)
    return weights(float(np.average(list(ndcgs), weights=margins)))
