"""GPUs and their emulator: the driver, memory, and running the launches that `backend.cuda` compiles."""
