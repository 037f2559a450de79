"""Scanpath statistics, model comparison and mixed models. Tables in, tables out."""
