from trodden.cli import run

run()
