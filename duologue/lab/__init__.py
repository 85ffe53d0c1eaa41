"""Running a persona or a scene many times, and counting what happened."""
