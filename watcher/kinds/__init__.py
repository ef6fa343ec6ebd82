"""Job kinds: which are installed, which are allowed, how each behaves, and their informers."""
