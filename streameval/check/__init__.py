"""`streameval check`: what a sample of a topic holds, and how the monitor would read it."""
