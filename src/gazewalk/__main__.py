from gazewalk.cli import main

main()
