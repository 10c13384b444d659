"""Priors for the logistic models, fitted on a reference, which has more errors to learn from."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from lava_reject.scores.evidence import Evidence
from lava_reject.scores.logistic import Prior
from lava_reject.scores.prefix_classifier import PrefixClassifier
from lava_reject.scores.prefixes import as_many_as_fit, prefixes


class ReferencePrior:
    """Fits on the `reference` only when asked."""

    def __init__(self, reference: Evidence, seed: int) -> None:
        self._reference, self._seed = reference, seed

    def priors(self, steps: Sequence[int]) -> list[Prior]:
        """For each of the `steps`, the log-odds that the leading class is right."""
        reference = as_many_as_fit(self._reference, len(steps))
        described, leaders = prefixes(reference, steps)
        right, usable = leaders == reference.labels[:, None], ~np.isnan(described[:, :, 0])
        return [Prior.fit(described[use, t], right[use, t]) for t, use in enumerate(usable.T)]

    @cached_property
    def last_prior(self) -> Prior:
        return self.priors([self._reference.spec.steps - 1])[0]

    def prefix_classifier(self, steps: Sequence[int]) -> PrefixClassifier:
        return PrefixClassifier.fit(as_many_as_fit(self._reference, len(steps)), steps, self._seed)
