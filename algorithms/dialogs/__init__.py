"""What we add to Processing's dialogs. None of it is read until one of them opens."""
