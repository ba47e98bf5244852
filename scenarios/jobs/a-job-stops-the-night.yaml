# yaml-language-server: $schema=../scenario.schema.json
why: A limit that a job meets holds the night's next row, with no launch wasted on it.
queue: [{check: sleep 600 && grep -q done a.txt}, {}]
jobs: [{label: digest, every: 1d, first: "23:12"}]
claude:
  job digest: {ends: limit, takes: 10s, lasts: 20m}
expect:
  launches: [{role: work, count: 2}, {row: Q-02, at: "23:32"}]
