"""params.yaml as frozen, validated, documented settings. Nothing here imports torch."""
