"""The control that a scanned sheet carries: its frame, its grid, and its line in an index."""
