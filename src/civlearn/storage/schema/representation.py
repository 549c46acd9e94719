"""The learned representation, and the networks."""

from civlearn.effects.factor_scores import FactorScores, JointPosterior, NormalScale
from civlearn.effects.representation import Representation
from civlearn.neural.fitted import Encoders, ReadingEncoders, Response
from civlearn.neural.network import Network
from civlearn.storage.schema.record import Fields, Record


def _representation(old: Fields) -> Fields:
    return {"composition" if name == "makeup" else name: value for name, value in old.items()}


RECORDS = (
    Record(
        "representation",
        Representation,
        "layout gate encoders linear_s sieve overlap fitted composition factors",
        "Representation",
        _representation,
    ),
    Record("factor_scores", FactorScores, "layout members alone scales posterior weights offset"),
    Record("joint_posterior", JointPosterior, "encoders slopes precision"),
    Record("normal_scale", NormalScale, "cuts edges"),
    Record("reading_encoders", ReadingEncoders, "networks labels losses"),
    Record("encoders", Encoders, "s c f overlap losses", "Encoders"),
    Record("response", Response, "members treatment_mean treatment_scale", "Response"),
    Record("network", Network, "weights biases shortcuts", "Network"),
)
