"""What each tracker's software writes."""
