"""Past periods, from files or a range of a topic: counted once, then reported step by step."""
