# yaml-language-server: $schema=../scenario.schema.json
why: Spend from before the journal counts toward the cap, whatever else the file holds.
scratch:
  costs.tsv: "1799096400 39.500\nnot a cost\n1799096500 \n"
queue: 1
expect:
  launches: [{row: Q-01, at: "02:00"}]
