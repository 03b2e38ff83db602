"""What every command that keeps running shares: HTTP, health, threads and child processes."""
