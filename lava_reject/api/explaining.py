"""`explain`: a picture of one decision."""

from __future__ import annotations

from collections.abc import Sequence

from lava_reject.data import Data
from lava_reject.logs import Log, ProbeLog
from lava_reject.policy import Policy
from lava_reject.policy.chain import Chain, load_policy
from lava_reject.report.explaining import Explanation, explain_sample
from lava_reject.storage.files import PathLike
from lava_reject.storage.outputs import check_outputs


def explain(
    log: Log,
    policy: Policy | Chain | PathLike,
    sample: int,
    output: PathLike,
    *,
    data: Data | Sequence[Data] | None = None,
    overwrite: bool = False,
) -> Explanation:
    """Draw a decision: the potentials, the evidence, and the nearest reference samples.

    Args:
        log: The log that holds the sample.
        policy: What `calibrate` or `chain` made, or its file. A chain's first stage is drawn.
        sample: Its number, as in the decisions file.
        output: A `.png`, `.jpg`, `.svg` or `.pdf` to write.
        data: Where to find images: the sample's data, or a list of that and the reference's.
        overwrite: Whether `output` may replace a file that `explain` did not draw.

    Returns:
        The decision, the terms that weighed most in it, and the neighbours.

    Example:
        lr.explain("new.h5", "mnist.policy", 247, "why.png", data="mnist:test")
    """
    check_outputs({"picture": output}, (log, policy, data), overwrite)
    return explain_sample(ProbeLog.open(log), load_policy(policy), sample, output, data)
