"""Disposable state, outside the log."""
