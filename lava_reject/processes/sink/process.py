"""The Process that keeps a rejector's decisions."""

from lava.magma.core.process.ports.ports import InPort
from lava.magma.core.process.process import AbstractProcess
from lava.magma.core.process.variable import Var

from lava_reject.arguments.arrays import check_integer
from lava_reject.policy import Decisions
from lava_reject.processes.messages import DECISION_FIELDS, read_decisions


class DecisionSink(AbstractProcess):
    """Keeps the decisions on the first `samples`. Connect a rejector's `decision_out` to `inp`.

    Unlike Lava's RingBuffer, it keeps the fractions of a confidence in a fixed-point run.

    Args:
        samples: How many decisions to keep.

    Example:
        sink = DecisionSink(100)
        rejector.decision_out.connect(sink.inp)
    """

    def __init__(self, samples: int) -> None:
        check_integer("samples", samples, 1)
        super().__init__()
        self.inp = InPort(shape=(len(DECISION_FIELDS),))
        self.table = Var(shape=(samples, len(DECISION_FIELDS)), init=0)

    def decisions(self) -> Decisions:
        """Those made so far. Call it before `stop`."""
        return read_decisions(self.table.get())
