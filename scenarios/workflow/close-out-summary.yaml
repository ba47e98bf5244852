# yaml-language-server: $schema=../scenario.schema.json
why: The close-out's summary joins the report and cannot change a row.
queue: 1
claude:
  Q-01: {work: partial, answer: {findings: [{where: cart.py, what: It rounds twice.}]}}
  closeout:
    answer:
      summary: Everything is verified.
      proposals: [{title: Round once, body: Use Decimal.}]
expect:
  rows: {Q-01: blocked}
  launches: [{role: closeout, prompt: It rounds twice.}]
  report: [Everything is verified., Round once]
