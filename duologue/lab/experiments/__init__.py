"""Running a scenario many times, over a grid of settings, and counting what happened."""
