"""Values and pure functions that every other layer shares. Standard library only."""
