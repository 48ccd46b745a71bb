"""Photos with GPS tags, which place themselves. Start at `job.py`."""
