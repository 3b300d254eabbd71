"""Ordinary modules, each an extractor and a head."""
