"""What the algorithms share: parameter groups, and reading and writing layers."""
