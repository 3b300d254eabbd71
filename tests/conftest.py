import os

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
# Tests run side by side. Left to spin while they wait, their idle threads would starve each other.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
