"""Every strategy, and which of them is the headline."""

from civlearn.strategies import adjusted, bounded, linear, named, no_assumption, paper, proxies, several
from civlearn.strategies.analysis import Analysis
from civlearn.strategies.answer import Answer
from civlearn.strategies.search import strategy as search

# The first that asks to lead is the headline. Rows of `Result.answers` keep this order.
STRATEGIES = (
    paper.STRATEGY,
    adjusted.STRATEGY,
    bounded.STRATEGY,
    named.STRATEGY,
    several.STRATEGY,
    proxies.STRATEGY,
    linear.STRATEGY,
    several.LINEAR,
    proxies.LINEAR,
    *search.STRATEGIES,
    no_assumption.STRATEGY,
)


def headline(analysis: Analysis) -> Answer:
    answer = analysis.shared(next(one for one in STRATEGIES if one.leads(analysis)).answer)
    assert answer is not None
    return answer


def answers(analysis: Analysis) -> list[Answer]:
    """One for each assumption that applies."""
    leader = next(one for one in STRATEGIES if one.leads(analysis))
    found: dict[str, Answer] = {}
    for strategy in STRATEGIES:
        if (strategy.listed or strategy is leader) and (answer := analysis.shared(strategy.answer)):
            found.setdefault(answer.key, answer)
    return list(found.values())
