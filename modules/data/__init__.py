"""Dataset sources, the memory-mapped store and partitions. Nothing here imports torch."""
