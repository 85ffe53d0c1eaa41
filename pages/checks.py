"""Test whether a persona holds as a conversation grows, and whether an edit helped."""

from duologue.ui.checks import overview, setup
from duologue.ui.checks.runs import RUNS

if shown := RUNS.current():
    overview.draw(shown)
else:
    setup.draw()
RUNS.finish(shown)
