"""Test whether a persona holds as a conversation grows, and whether an edit helped."""

from duologue.ui.checks import overview, runs, setup

if shown := runs.current():
    overview.draw(shown)
else:
    setup.draw()
runs.sidebar(shown)
runs.arrived()
