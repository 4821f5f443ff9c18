from voxfuse.cli import main

main()
