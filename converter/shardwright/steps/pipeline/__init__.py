"""From what a user asks for to a list of steps, and running that list on a sample."""
