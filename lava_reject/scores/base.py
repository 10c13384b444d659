"""What every score provides."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from lava_reject.arguments import defaults
from lava_reject.arguments.arrays import Array, check_each, check_integer
from lava_reject.errors import InputError
from lava_reject.logs import TraceSpec
from lava_reject.risk import RiskCoverage
from lava_reject.scores.evidence import Evidence, ends_at_rest, silent

METRICS = ("adapted", "cosine", "euclidean", "chebyshev")


@dataclass(frozen=True)
class Settings:
    """How scores are fitted. `calibrate`, `compare` and `chain` take each of these.

    Attributes:
        seed: Seeds every shuffle and fit.
        budget: NGOpt's evaluations, for the paper's filters.
        window: The paper's L_p: the last steps and top ranks that its rank scores read.
        bins: The paper's T_g: the time bins of `time-filter`.
        features: Whether neighbours may be sought on the last hidden layer.
        copies: Whether `fused` may read shifted copies, where a log has them.
        metric: `cosine`, `euclidean`, `chebyshev`; or `adapted`, which is cosine after evening out
            the spread within each class.
        dimensions: Longer vectors are projected onto this many principal components.
        homogeneity: W, to make `knn` answer only when the W nearest all agree.
    """

    seed: int = 0
    budget: int = defaults.BUDGET
    window: int = defaults.WINDOW
    bins: int = defaults.BINS
    features: bool = True
    copies: bool = True
    metric: str = defaults.METRIC
    dimensions: int = defaults.DIMENSIONS
    homogeneity: int | None = None

    def __post_init__(self) -> None:
        check_integer("seed", self.seed, 0, 2**32 - 1)
        for name in ("budget", "window", "bins", "dimensions"):
            check_integer(name, getattr(self, name), 1)
        if self.homogeneity is not None:
            check_integer("homogeneity", self.homogeneity, 1)
        if self.metric not in METRICS:
            raise InputError(f"metric must be one of {', '.join(METRICS)}; got {self.metric!r}.")

    def check_for(self, score: str) -> None:
        """Refuse what would do nothing for the one score that is fitted."""
        if self.homogeneity and score != "knn":
            raise InputError(f"homogeneity applies only to the score knn, not to {score}.")


class Score(ABC):
    """Turns traces into confidences; higher is always safer. Subclasses are frozen dataclasses.

    A row's confidence must not depend on the rest of its batch, to the last bit: that is what
    makes live decisions equal offline ones. So avoid BLAS on floats.

    Example:
        def top_potential(traces):
            return traces.potentials[:, -1].max(axis=1)

        @lr.register_score("top")
        @dataclass(frozen=True)
        class Top(lr.Score):
            def confidence(self, evidence):
                return evidence[top_potential]
    """

    learns: ClassVar[bool] = False  # Whether `fit` reads labelled rows: by default, if it has one.
    simple: ClassVar[bool] = True  # Whether it fits one number at most, so that few rows will do.
    searches: ClassVar[bool] = False  # Whether `fit` runs NGOpt, and so takes seconds.
    last_step_only: ClassVar[bool] = False  # Then no other step need be read from a chip.

    def __init_subclass__(cls) -> None:
        if "fit" in vars(cls) and "learns" not in vars(cls):
            cls.learns = True

    @classmethod
    def why_unsupported(cls, spec: TraceSpec) -> str | None:
        """Why the score does not apply to such traces, if it does not."""
        return None

    @classmethod
    def fit(cls, evidence: Evidence, settings: Settings) -> "Score":
        """The score with its fields fitted on these rows, which will not certify it."""
        return cls()

    @abstractmethod
    def confidence(self, evidence: Evidence) -> Array:
        """A finite number for each row, shaped (rows,)."""

    def checked_confidence(self, evidence: Evidence) -> Array:
        """`confidence` as floats, or an error that names a score that breaks its contract."""
        found, name = np.asarray(self.confidence(evidence), np.float64), type(self).__name__
        if found.shape != (len(evidence),):
            raise InputError(
                f"{name} gave confidences shaped {found.shape} for {len(evidence)} rows."
            )
        check_each(f"{name}'s confidences", found, np.isfinite(found), "finite")
        return found

    @property
    def uses_features(self) -> bool:
        """Whether a measure reads `traces.features`."""
        return False

    @property
    def uses_ranks(self) -> bool:
        return False

    @property
    def uses_copies(self) -> bool:
        return False

    def curve(self, evidence: Evidence) -> RiskCoverage:
        """How well it ranks labelled rows."""
        return RiskCoverage.of(self.ranking(evidence), evidence.wrong)

    def silent(self, evidence: Evidence) -> Array:
        """Which rows are as no input would leave them, in all the steps that the score reads."""
        return evidence[ends_at_rest if self.last_step_only else silent]

    def ranking(self, evidence: Evidence) -> Array:
        """The confidences, with silent rows below all others: they are always rejected."""
        return np.where(self.silent(evidence), -np.inf, self.checked_confidence(evidence))
