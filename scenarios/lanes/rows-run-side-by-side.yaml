# yaml-language-server: $schema=../scenario.schema.json
why: Rows run side by side with starts a second apart, and `after` orders them.
settings: {LANES: 3}
queue: [{}, {}, {}, {after: [Q-01, Q-03]}]
expect:
  rows: {all: done}
  within: 0s
  launches:
    - {row: Q-01, at: "23:00:00"}
    - {row: Q-02, at: "23:00:01"}
    - {row: Q-03, at: "23:00:02"}
    - {row: Q-04, at: "23:10:05"}
