# yaml-language-server: $schema=../scenario.schema.json
why: If the last of MODELS is at its limit, an earlier one does the review.
settings: {MODELS: "sonnet,opus"}
queue: [{agent: stream-worker}, {after: Q-01}]
account: {plan: {opus: 2}, used: {opus: 1}, resets: {opus: +2d}}
expect:
  rows: {all: {result: verified}}
