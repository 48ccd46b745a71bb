"""CRSs, source frames and ground metres."""
