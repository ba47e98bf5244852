"""What only users of an orchestrating workflow need: self-claiming agents, waves and profiles."""
