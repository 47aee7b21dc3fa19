from fewdims.cli import main

main()
