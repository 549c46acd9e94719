"""What the rules of a search make together. Their thresholds are known, so less proof will do."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from civlearn.arrays import Floats
from civlearn.nuisance.bins import excess_in_cells
from civlearn.nuisance.forward import ROWS_TO_SEE, ForwardFit
from civlearn.nuisance.patterns import Cells, Pattern, Rule, pattern_columns

_COMPLETES, _CELLS_DIFFER, _ROUGHLY = 2.0, 2.5, 1.0  # standard errors
_FEWEST_CROSSED, _MOST_CROSSED = 3, 6


def add_completions(fit: ForwardFit, x: Floats, found: Sequence[Pattern]) -> list[Rule]:
    """Parts of the rules `found`, and overlaps of two."""
    steps = [rule for rule in found if isinstance(rule, Rule) and rule.slope is None]
    parts = [Rule((one,)) for rule in steps if len(rule.conditions) > 1 for one in rule.conditions]
    rules = parts + [Rule(a.conditions + b.conditions) for a, b in combinations(steps, 2)]
    if not rules or len(x) > ROWS_TO_SEE:
        return []
    columns = pattern_columns(x, rules)
    picks = fit.pick(columns, np.full(len(rules), _COMPLETES), len(steps) + 1)
    fit.add(columns[:, picks])
    return [rules[j] for j in picks]


def add_cells(fit: ForwardFit, x: Floats, found: Sequence[Pattern]) -> list[Cells]:
    """Every combination of the first thresholds, if they still differ, as under a rule of three in four."""
    conditions = [one for rule in found if isinstance(rule, Rule) for one in rule.conditions]
    axes = list(dict.fromkeys(one.axis for one in conditions))[:_MOST_CROSSED]
    firsts = tuple(next(one for one in conditions if one.axis == axis) for axis in axes)
    tried = [Cells(firsts[:count]) for count in range(_FEWEST_CROSSED, len(firsts) + 1)]
    # The cells' plain sums understate what they would add, but are far quicker to find.
    pulls = fit.pulls
    tried = [one for one in tried if excess_in_cells(one.codes(x), pulls, fit.rows, _ROUGHLY)]
    scores = [fit.surprise(one.columns(x)) for one in tried]
    if max(scores, default=0) < _CELLS_DIFFER:
        return []
    fit.add((best := tried[int(np.argmax(scores))]).columns(x))
    return [best]
