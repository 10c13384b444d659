"""`python -m lava_reject`."""

from lava_reject.cli import main

main()
