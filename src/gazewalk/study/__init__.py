"""What each command asks of a study, with a module for each question."""
