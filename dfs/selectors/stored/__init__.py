"""The stored selection: its format, making one from a fit, and applying one to new data."""
