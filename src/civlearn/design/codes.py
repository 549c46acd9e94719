"""Tell whole numbers that name groups from those that measure something, whatever the column is called."""

from collections.abc import Sequence

import numpy as np
from scipy.special import fdtrc

from civlearn.arrays import Floats, Ints
from civlearn.design.scores import ranks

FEWEST_CODES = 10  # a smooth curve can pass through fewer
_LARGE = 5  # rows: a group that can show its own mean and noise
_EVIDENCE = 3.5  # standard errors; every column of whole numbers is tried, in several directions
_RUNS, _LONGEST_RUN = 30, 10  # runs of neighbouring groups, and the groups in one
_SLIVER, _MUCH = 0.05, 0.3  # shares of a column's variance
_THINNER, _CHANCE = 2, 0.001  # a tail beside the middle: a ratio of densities, and a p-value
_NEIGHBOURS = 5


def are_codes(numbers: Floats, outcome: Floats, drivers: Sequence[Floats], may_be_even: bool) -> bool:
    """Whether rows with the same number are alike in a way that rows with neighbouring numbers are not.

    Args:
        drivers: The treatments and instruments.
        may_be_even: Whether a design could have given a quantity equally many rows at each value, as time.
    """
    distinct, sizes = np.unique(numbers[~np.isnan(numbers)], return_counts=True)
    if len(sizes) < FEWEST_CODES or are_amounts(numbers):
        return False
    if sizes.mean() >= _LARGE:
        unordered = (_is_unordered(numbers, target) for target in (outcome, *drivers))
        if next(unordered) and any(unordered):
            return True
    # Without the commonest value, which may be a heap of zeros or the code for "not known".
    if np.median(sizes) >= _LARGE or not mostly_shared(np.sort(sizes)[:-1]):
        return False
    if not may_be_even and _are_even(sizes):
        return True
    # Measurements that tie, such as wages, can mark loose groups too. Only tight ones outweigh the amounts.
    least = _MUCH if _tie_by_crowding(distinct, sizes) else _SLIVER
    return any(_ties_are_alike(numbers, outcome, driver, least) for driver in drivers)


def are_amounts(numbers: Floats) -> bool:
    """Whether the values thin out into a tail, as measured ones do. Codes are issued evenly, or in blocks.

    Nothing else tells a town's tax from its number, since rows that share either are alike.
    """
    distinct, sizes = np.unique(numbers[~np.isnan(numbers)], return_counts=True)
    if len(distinct) < FEWEST_CODES or _are_in_blocks(gaps := np.diff(distinct)):
        return False
    end, middle = max(len(gaps) // 8, 3), slice(len(gaps) // 4, -(len(gaps) // 4))
    # Without the widest gap, which may lead to a code for "not known". Those of even codes are exponential.
    tail = np.sort(gaps[-end:])[:-1]
    ratio = tail.mean() / gaps[middle].mean()
    if ratio > _THINNER and fdtrc(2 * len(tail), 2 * len(gaps[middle]), ratio) < _CHANCE:
        return True
    # Where every number is taken the rows thin out instead. Codes in order of size do so at one end only.
    logs = np.log(sizes)
    fall = logs[middle].mean() - max(logs[:end].mean(), logs[-end:].mean())
    return bool(fall > max(np.log(_THINNER), _EVIDENCE * np.diff(logs).std() / np.sqrt(2 * end)))


def _are_in_blocks(gaps: Floats) -> bool:
    """Whether a gap dwarfs those around it. The widest of k exponential gaps is about log k of their mean."""
    if len(gaps) <= 2 * _NEIGHBOURS:
        return False
    inner = gaps[_NEIGHBOURS:-_NEIGHBOURS]
    around = (np.convolve(gaps, np.ones(2 * _NEIGHBOURS + 1), "valid") - inner) / (2 * _NEIGHBOURS)
    return bool((inner > _EVIDENCE * np.log(len(gaps)) * around).any())


def mostly_shared(sizes: Ints) -> bool:
    """Whether, in groups of these sizes, most rows are not alone."""
    return bool(2 * sizes[sizes > 1].sum() > sizes.sum())


def are_alike_within(codes: Floats, target: Floats) -> bool:
    """Whether rows that share a code are clearly more alike than others."""
    known = ~np.isnan(codes + target)
    _, group, sizes = np.unique(codes[known], return_inverse=True, return_counts=True)
    return _likeness(group, sizes, ranks(target[known]), _SLIVER) > _EVIDENCE


def _are_even(sizes: Ints) -> bool:
    """As in a panel or in pairs. A measurement's ties are Poisson: no size over 1 has a third of them."""
    share = np.bincount(sizes)[2:].max() / len(sizes)
    return bool(share > 1 / 3 + _EVIDENCE * np.sqrt(2 / 9 / len(sizes)))


def _tie_by_crowding(distinct: Floats, sizes: Ints) -> bool:
    """Whether ties thin out where the numbers do, as in the tail of a measurement."""
    room = distinct[4:] - distinct[:-4]
    sparse = room > 2 * np.median(room)
    ties = sizes[2:-2] - 1
    return bool(sparse.any() and ties[sparse].mean() < ties[~sparse].mean() * 2 / 3)


def _ties_are_alike(numbers: Floats, outcome: Floats, driver: Floats, least: float) -> bool:
    """The test for many small groups. What moves both columns shows best in their sum or difference."""
    known = ~np.isnan(numbers + outcome + driver)
    _, group, sizes = np.unique(numbers[known], return_inverse=True, return_counts=True)
    if np.count_nonzero(sizes > 1) < FEWEST_CODES:
        return False
    y, d = (scores / (scores.std() or 1) for scores in (ranks(outcome[known]), ranks(driver[known])))
    # Groups that show only in the outcome confound nothing, and are not worth their parameters.
    if _likeness(group, sizes, d, _SLIVER) < 1:
        return False
    return any(_likeness(group, sizes, target, least) > _EVIDENCE for target in (d, y + d, y - d))


def _likeness(group: Ints, sizes: Ints, target: Floats, least: float) -> float:
    """How far groups differ within short runs of neighbouring numbers, in standard errors.

    A quantity's mean and spread hardly change along a run. So of a run's sum of squares, the share that lies
    between its k groups of n rows in all is Beta((k - 1) / 2, (n - k) / 2). Groups that hold less than the
    `least` share of the variance count for nothing.
    """
    run = np.arange(len(sizes)) // np.clip(len(sizes) // _RUNS, 2, _LONGEST_RUN)
    k, n = np.bincount(run), np.bincount(run, sizes)
    target, variance = target - (np.bincount(run[group], target) / n)[run[group]], target.var()
    total, between = (
        np.bincount(run[group], target**2),
        np.bincount(run, np.bincount(group, target) ** 2 / sizes),
    )
    tested = (k > 1) & (n > k) & (total > 1e-9)
    k, n, total, between = np.array([k, n, total, between])[:, tested]
    excess, error = (n - 1) * between / total - (k - 1), np.sqrt(2 * (k - 1) * (n - k) / (n + 1))
    # A steep curve with little noise also sets neighbours apart, but by a sliver of the whole variance.
    if np.sum(excess * total / (n - k)) <= least * variance * len(target):
        return 0.0
    # Capped, so that a few heaps at round numbers are not enough.
    return float(np.minimum(excess, 3 * error).sum() / np.linalg.norm(error))


def _is_unordered(codes: Floats, target: Floats) -> bool:
    """Whether neighbouring numbers differ in `target` about as much as distant ones, and far beyond noise.

    This is von Neumann's ratio of the mean square successive difference to the variance, on the groups'
    means. Beyond noise it is near 1 for arbitrary codes, and near 0 for a trend, a step or a season.
    """
    known = ~np.isnan(codes + target)
    _, group, sizes = np.unique(codes[known], return_inverse=True, return_counts=True)
    if (large := sizes >= _LARGE).sum() < FEWEST_CODES:
        return False
    target = target[known] - target[known].mean()
    means = np.bincount(group, target) / sizes
    squares = np.bincount(group, (target - means[group]) ** 2)
    pooled = squares.sum() / (len(target) - len(sizes))
    if not pooled > 0:
        return False
    means, noise = means[large], np.maximum(squares[large] / (sizes[large] - 1), pooled) / sizes[large]
    # Without the two largest, which a kink in a real quantity can supply.
    successive = np.sort(np.diff(means) ** 2 / (noise[1:] + noise[:-1]))[:-2].mean()
    overall = np.mean((means - np.average(means, weights=1 / noise)) ** 2 / noise)
    # Under noise alone `successive` has a mean under 1, and a variance under 3 / groups.
    return bool(successive - 1 > max(3 * np.sqrt(3 / len(means)), (overall - 1) / 4))
