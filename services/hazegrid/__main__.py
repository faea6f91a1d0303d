from hazegrid.cli.main import main

main()
