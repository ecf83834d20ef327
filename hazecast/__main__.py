from hazecast.cli import main

main(prog_name="hazecast")
