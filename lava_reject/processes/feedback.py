"""How the processes before a rejector hear that it has decided."""

from typing import Any

from lava_reject.processes.messages import DECIDED, SAMPLE


def just_decided(model: Any, sample: int) -> bool:
    """Whether the rejector decided on `sample` in the step before this one.

    Call it once a step, on a process model with a `decision_in` port, connected or not.
    """
    if model.time_step == 1 or not model.decision_in.csp_ports:
        return False
    message = model.decision_in.recv()
    return bool(message[DECIDED] and message[SAMPLE] == sample)


class Clock:
    """Which sample and step a stream is at. Samples take `interval` steps unless cut short."""

    def __init__(self, interval: int, delay: int = 0) -> None:
        self.interval = interval
        self.sample = 0
        self.step = -1 - delay

    def tick(self, cut: bool = False) -> None:
        self.step += 1
        if cut or self.step == self.interval:
            self.sample, self.step = self.sample + 1, 0
