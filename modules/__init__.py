"""A workbench for personalized federated learning."""
