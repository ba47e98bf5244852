# yaml-language-server: $schema=../scenario.schema.json
why: When the clock is set back, what was spent lies in the future. The night waits for it to leave the
  cap's window, and does not end.
settings: {WINDOW_CAP_USD: 2}
queue: 2
claude:
  Q-01: {costs: 1.5}
events: [{do: step_clock, at: 30m, by: -1h}]
expect:
  rows: {all: done}
