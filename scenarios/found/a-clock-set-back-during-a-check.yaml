# yaml-language-server: $schema=../scenario.schema.json
why: A check that seems to end before it began does not upset the choice of lanes.
queue: [{id: Q-01, check: sleep 4000 && grep -q done Q-01.txt}]
claude: {Q-01: limit}
events:
  - {do: step_clock, at: +2h23m9s, by: "-1h"}
  - {do: stop_now, at: +55m28s}
  - {do: edit_scratch, at: +1h55m28s, files: {STOP: null}}
expect:
  rows: {Q-01: {status: blocked}}
