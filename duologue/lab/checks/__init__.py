"""Testing a persona: whether it holds as a conversation grows, and whether an edit helped."""
