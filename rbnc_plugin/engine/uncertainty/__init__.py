"""How far a transformed position can be trusted."""
