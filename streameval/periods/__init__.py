"""Past periods: where their steps lie, and the walk over those steps in any store of panes."""
