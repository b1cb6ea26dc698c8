from mubridge.cli import main

main(prog_name="mubridge")
