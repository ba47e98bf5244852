"""How a sandboxed command reaches the ports and hosts that the operator allows."""
