from nextstate.cli.main import main

main()
