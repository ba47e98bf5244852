"""Notifications: spooled by the caller, delivered by a process of their own."""
