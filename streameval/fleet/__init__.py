"""What `run` serves: any number of monitors, each perhaps with a join, from one set of processes and one port."""
