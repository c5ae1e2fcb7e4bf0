"""The classifiers to choose from: eight algorithms, each with several settings."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from cds_gym.selection.modulation.cnn import ConvolutionalClassifier

_BUILDERS: dict[str, Callable[..., Any]] = {
    "bayes": GaussianNB,
    "discriminant": LinearDiscriminantAnalysis,
    "tree": lambda depth: DecisionTreeClassifier(max_depth=depth, random_state=0),
    "neighbours": lambda k: KNeighborsClassifier(k),
    "logistic": lambda C: LogisticRegression(C=C, max_iter=50),
    "svm": lambda C: SVC(C=C),
    "forest": lambda trees: RandomForestClassifier(trees, random_state=0),
    "cnn": ConvolutionalClassifier,
}


@dataclass(frozen=True)
class Classifier:
    """An algorithm, its input (a feature set, or "frames") and its other settings."""

    algorithm: str
    inputs: str
    options: dict[str, Any]

    @property
    def setting(self) -> str:
        """The input and the options, in words."""
        return " ".join([self.inputs, *(f"{name}={value}" for name, value in self.options.items())])

    def build(self) -> Any:
        """An untrained estimator, seeded so that it always learns the same."""
        return _BUILDERS[self.algorithm](**self.options)


# Each algorithm's first entry is its default: the quick algorithms default to quick features.
PORTFOLIO = (
    *(Classifier("bayes", inputs, {}) for inputs in ("moments", "instantaneous", "cumulants")),
    *(Classifier("discriminant", inputs, {}) for inputs in ("instantaneous", "moments", "cumulants")),
    Classifier("tree", "moments", {"depth": 7}),
    Classifier("tree", "moments", {"depth": 4}),
    Classifier("tree", "cumulants", {"depth": 7}),
    Classifier("neighbours", "cumulants", {"k": 9}),
    Classifier("neighbours", "cumulants", {"k": 1}),
    Classifier("neighbours", "moments", {"k": 9}),
    Classifier("logistic", "cumulants", {"C": 1}),
    Classifier("logistic", "cumulants", {"C": 0.03}),
    Classifier("logistic", "instantaneous", {"C": 1}),
    Classifier("svm", "cumulants", {"C": 10}),
    Classifier("svm", "cumulants", {"C": 1}),
    Classifier("svm", "moments", {"C": 10}),
    *(Classifier("forest", inputs, {"trees": n}) for inputs in ("cumulants", "moments") for n in (40, 10, 3)),
    Classifier("cnn", "frames", {"width": 16, "updates": 100}),
    Classifier("cnn", "frames", {"width": 8, "updates": 30}),
    Classifier("cnn", "frames", {"width": 24, "updates": 220}),
)
