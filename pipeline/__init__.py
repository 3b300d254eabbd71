"""One thin file a DVC stage, and the command line."""
