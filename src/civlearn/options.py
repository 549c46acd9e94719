"""What the analyst can ask of a fit. It imports nothing heavy, so that `--help` is instant."""

from dataclasses import dataclass
from typing import Any, Literal

DEFAULT_LEVEL = 0.95
ASSUMPTIONS = ("randomised", "unconfounded", "instrument")
TARGETS = ("all", "treated")


@dataclass(frozen=True)
class Method:
    """How an effect is estimated, apart from what identifies it."""

    name: str
    linear_controls: bool = False
    # "jive" is 2SLS with each row, or cluster, left out of its own first stage.
    second_stage: Literal["jive", "2sls", "liml", "ujive", "deepiv"] = "jive"
    networks: bool = False  # the DVAE may be trained


METHODS = {
    method.name: method
    for method in (
        Method("auto", networks=True),
        Method("search"),
        Method("linear", linear_controls=True, second_stage="2sls"),
        Method("liml", linear_controls=True, second_stage="liml"),
        Method("ujive", linear_controls=True, second_stage="ujive"),
        Method("deepiv", second_stage="deepiv", networks=True),
        Method("paper", second_stage="deepiv", networks=True),
    )
}


@dataclass(frozen=True)
class Options:
    """The arguments of `civlearn.estimate` that the design does not hold, checked."""

    method: Method = METHODS["auto"]
    assume: str | None = None
    target: str = "all"
    level: float = DEFAULT_LEVEL
    seed: int = 0
    candidates: tuple[str, ...] = ()
    proxies: bool = False  # the design's instruments and endogenous columns are negative controls
    learner: Any = None
    network: Any = None  # NetworkSettings, if the analyst gave some
    deepiv: Any = None  # DeepIVSettings, likewise
    modifiers: tuple[str, ...] | None = None  # the covariates that the effect may vary with; None for all
