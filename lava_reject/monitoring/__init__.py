"""Sequential tests of a policy at work: the drift watch and the audit."""
