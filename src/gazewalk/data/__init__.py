"""Files in; validated scanpaths in degrees and seconds out. The only place that knows of pixels and origins."""
