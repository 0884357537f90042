from classpulse.cli import main

main()
