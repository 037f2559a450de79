"""All of a study's fits: listed, made, stored and reopened."""
