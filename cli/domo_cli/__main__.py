from domo_cli.main import main

main()
