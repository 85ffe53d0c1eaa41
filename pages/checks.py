"""Test whether a persona holds as a conversation grows, and whether an edit helped."""

from duologue.ui import check_results, check_runs, check_setup

if shown := check_runs.current():
    check_results.draw(shown)
else:
    check_setup.draw()
check_runs.sidebar(shown)
check_runs.arrived()
