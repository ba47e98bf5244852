# yaml-language-server: $schema=../scenario.schema.json
why: While running launches hold the rest of the window cap, a free lane sleeps. It does not spin
  on the time at which older spend left the window.
settings: {LANES: 2, WINDOW_CAP_USD: 4}
queue: 3
claude:
  Q-01: {takes: 2m, costs: 2}
  Q-02: {takes: 2m, costs: 1.5}
  Q-03: {takes: 2m, costs: 0.5}
  work: {costs: 0.2, times: always}
events:
  - {do: add_row, at: +4h, row: Q-04}
  - {do: add_row, at: +4h, row: Q-05}
expect:
  rows: {all: done}
