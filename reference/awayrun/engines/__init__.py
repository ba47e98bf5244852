"""The agents' programs. `protocol` says what the night needs of one, and `registry` lists them."""
