"""Finding a scan's neatline. Start at `find.py`."""
