"""The API of the netcon problem management subsystem: Problems, ProblemEnvironments and Workers."""
