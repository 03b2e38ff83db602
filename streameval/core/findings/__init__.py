"""What is wrong with a model: judged once, from rows of results, for every output."""
