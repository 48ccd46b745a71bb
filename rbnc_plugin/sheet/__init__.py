"""The one record of a map: which points, mask, options and model are its own."""
