"""The functions of Python, NumPy and Surefold that the front end translates itself."""
