"""The compiled step that scoring, maps and simulation share.

It works on batches of (parameter row, trial) pairs, is serial, and releases the GIL. Parameters are checked outside it.
"""
