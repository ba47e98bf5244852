# yaml-language-server: $schema=../scenario.schema.json
why: A suspend between choosing a deadline and waiting for it still wakes the watchdog.
settings: {LANES: '2', BOOTSTRAP: sleep 20 && touch built}
queue: [id: Q-01]
events: [{do: suspend, operation: 11, lasts: 9h}]
expect:
  rows: {Q-01: {status: pending}}
