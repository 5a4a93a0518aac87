from worldstep.pipeline.cli.main import main

main()
