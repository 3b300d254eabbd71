"""MLflow, figures, tables and the report page. Nothing here imports torch."""
