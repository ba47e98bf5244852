from awayrun.cli.main import main

raise SystemExit(main())
