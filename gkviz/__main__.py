from gkviz.cli import main

raise SystemExit(main())
