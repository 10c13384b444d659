"""An auxiliary classifier: a small perceptron that is trained on the reference."""

import warnings
from dataclasses import dataclass

import numpy as np

from lava_reject.arguments.arrays import Array
from lava_reject.scores.linear import transform
from lava_reject.storage.schemas import stored

DIMENSIONS = 256
_BATCH = 256
_PRESENTATIONS = 500_000  # The cost of training, whatever the size of the reference.
_MOST_EPOCHS = 60


@stored("Opinion")
@dataclass(frozen=True, eq=False)
class AuxiliaryClassifier:
    """One hidden layer of rectifiers. A class that the reference lacks keeps a low output."""

    hidden_weights: Array
    hidden_bias: Array
    output_weights: Array
    output_bias: Array

    def __post_init__(self) -> None:
        if (
            self.hidden_bias.ndim != 1
            or self.output_weights.shape != (*self.hidden_bias.shape, self.output_bias.size)
            or self.output_bias.ndim != 1
        ):
            raise ValueError("its auxiliary classifier's layers do not fit each other")

    @classmethod
    def fit(
        cls, points: Array, labels: Array, classes: int, seed: int, hidden: int = 512
    ) -> "AuxiliaryClassifier":
        from sklearn.neural_network import MLPClassifier

        spread = points.std() or 1.0
        model = MLPClassifier(
            (hidden,),
            alpha=1e-2,
            batch_size=min(_BATCH, len(points)),
            learning_rate_init=2e-3,
            random_state=seed,
        )
        # With only two classes scikit-learn would make one output, so always list a third.
        listed = np.arange(max(classes, 3))
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            for _ in range(min(max(1, _PRESENTATIONS // len(points)), _MOST_EPOCHS)):
                model.partial_fit(points / spread, labels, classes=listed)
        (first, second), (hidden_bias, output_bias) = model.coefs_, model.intercepts_
        return cls(first / spread, hidden_bias, second[:, :classes].copy(), output_bias[:classes])

    def margin(self, points: Array, predicted: Array) -> Array:
        """By how much it prefers the predicted class to every other."""
        hidden = np.maximum(transform(points, self.hidden_weights) + self.hidden_bias, 0)
        outputs = transform(hidden, self.output_weights) + self.output_bias
        rows = np.arange(len(outputs))
        own = outputs[rows, predicted]
        outputs[rows, predicted] = -np.inf
        return own - outputs.max(axis=1)
