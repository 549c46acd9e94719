from civlearn.cli import main

raise SystemExit(main())
