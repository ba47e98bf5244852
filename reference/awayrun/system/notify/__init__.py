"""Notifications. The caller writes each to an outbox, and a separate process delivers it."""
