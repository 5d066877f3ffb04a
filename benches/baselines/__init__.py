"""The plain implementations that speed is measured against."""
