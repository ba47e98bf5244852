"""List prices, to estimate what a run spent when it was killed before it could say."""

from functools import lru_cache

from awayrun.core.output.fields import Event, mapping, number

# Dollars for a million input tokens. The first name found in the model's id counts.
INPUT_USD = {
    "opus-5-5": 4.0,
    "opus-5-6": 4.0,
    "opus-4-5": 5.0,
    "opus-4-6": 5.0,
    "sonnet-5-6": 2.0,
    "sonnet-4": 3.0,
    "haiku-5-5": 0.1,
    "haiku-4-5": 1.0,
    "3-5-haiku": 0.8,
}
DEAREST_INPUT_USD = 15.0  # Opus 4.1.
# Other tokens cost a multiple of an input token.
OUTPUT_FACTOR = 5.0
CACHE_READ_FACTOR = 0.1
CACHE_WRITE_FACTOR = 1.25
HOUR_CACHE_WRITE_FACTOR = 2.0
CHARS_PER_TOKEN = 3.5


@lru_cache(maxsize=32)
def _token_usd(model: str) -> float:
    known = (usd for name, usd in INPUT_USD.items() if name in model)
    return next(known, DEAREST_INPUT_USD) / 1e6


def message_usd(model: str, usage: Event, content_chars: int) -> float:
    """The stream shows usage as it stood before the reply, so output is judged by its length."""
    output = max(number(usage.get("output_tokens")) or 0, content_chars / CHARS_PER_TOKEN)
    tokens = (number(usage.get("input_tokens")) or 0) + output * OUTPUT_FACTOR
    if read := usage.get("cache_read_input_tokens"):
        tokens += (number(read) or 0) * CACHE_READ_FACTOR
    if written := usage.get("cache_creation_input_tokens"):
        for_an_hour = number(mapping(usage.get("cache_creation")).get("ephemeral_1h_input_tokens"))
        tokens += (number(written) or 0) * CACHE_WRITE_FACTOR
        tokens += (for_an_hour or 0) * (HOUR_CACHE_WRITE_FACTOR - CACHE_WRITE_FACTOR)
    return tokens * _token_usd(model)
