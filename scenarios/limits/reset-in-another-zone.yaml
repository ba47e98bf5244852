# yaml-language-server: $schema=../scenario.schema.json
why: The zone in the message counts, not the machine's.
queue: 1
claude:
  Q-01:
    ends: limit
    lasts: 115m
    reset_as: text
    says: You've hit your limit · resets 6:30am (Asia/Calcutta)
expect:
  launches: [{row: Q-01, resumed: true, at: "01:00", within: 15s}]
