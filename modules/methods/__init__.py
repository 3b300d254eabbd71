"""One file a method, holding only how it differs."""
