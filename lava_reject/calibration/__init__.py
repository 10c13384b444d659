"""From a log to a policy: splitting rows, choosing a score, and planning thresholds."""
