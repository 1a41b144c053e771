"""Example operators. They are installed too, because `wireloom demo` runs one."""
