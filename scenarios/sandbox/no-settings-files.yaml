# yaml-language-server: $schema=../scenario.schema.json
why: A sandboxed agent gets none of the user's settings files or servers, and a fixed set of tools.
queue: 1
expect:
  rows: {Q-01: done}
  launches:
    - role: work
      arguments: [--project-config-root, --strict-mcp-config, --tools]
