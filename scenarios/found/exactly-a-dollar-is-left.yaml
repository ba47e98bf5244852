# yaml-language-server: $schema=../scenario.schema.json
why: Costs that leave exactly $1 of the window cap allow a launch. Added up as floats they leave a
  hair less, which must not end the night.
settings: {WINDOW_CAP_USD: 4}
queue: 4
claude:
  Q-01: {takes: 2m, costs: 2.2}
  Q-02: {takes: 2m, costs: 0.7}
  Q-03: {takes: 2m, costs: 0.1}
  Q-04: {takes: 2m, costs: 0.5}
expect:
  rows: {all: done}
  never: [waiting]
