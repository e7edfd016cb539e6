"""Features in a few bins that saw no label: what a reviewer is shown, and what new data is compared with."""
