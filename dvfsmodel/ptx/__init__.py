"""PTX as data: its syntax, its number formats and the parser."""
