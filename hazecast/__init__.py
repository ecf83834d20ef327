"""What the trainer, the exporter and the edge agent share."""

import os

# Both libraries report usage unless these are set before they are imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
# torch's threads spin for milliseconds between operations, which makes training five times slower
# when anything else wants a core. A short spin is as fast on an idle machine.
os.environ.setdefault("GOMP_SPINCOUNT", "3000")
