"""The one path from readings to model input."""
