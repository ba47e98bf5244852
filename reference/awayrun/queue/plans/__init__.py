"""Reads a plan, in Markdown or JSON, as its author means it. It is imported only to read one."""
