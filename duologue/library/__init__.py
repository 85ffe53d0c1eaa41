"""One person's things: their workspace, their personas and scenarios, and their usage."""
