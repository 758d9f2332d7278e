"""A time to an event: as users give it, its risk sets and baseline, its causes, and its curves."""
