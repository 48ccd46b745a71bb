"""Jobs on many images at once."""
