"""Speed and memory, measured on Linux. Tables go to stdout as Markdown, progress to stderr."""
