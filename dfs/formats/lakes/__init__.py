"""Tables whose log says which files and rows are live."""
