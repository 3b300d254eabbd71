"""The round loop, its state, and how clients are executed."""
