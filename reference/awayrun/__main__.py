from awayrun.commands.main import main

raise SystemExit(main())
