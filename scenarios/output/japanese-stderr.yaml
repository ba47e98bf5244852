# yaml-language-server: $schema=../scenario.schema.json
why: A crash with a long Japanese complaint is retried and reported.
settings: {MAX_ATTEMPTS: 1}
queue: 1
claude:
  Q-01:
    stdout: ""
    exit_code: 1
    stderr: >-
      致命的なエラー：メモリが不足しています。致命的なエラー：メモリが不足しています。致命的なエラー：メモリが不足しています。
      致命的なエラー：メモリが不足しています。致命的なエラー：メモリが不足しています。致命的なエラー：メモリが不足しています。
      致命的なエラー：メモリが不足しています。致命的なエラー：メモリが不足しています。致命的なエラー：メモリが不足しています。
expect:
  rows: {Q-01: blocked}
  report: メモリが不足しています
