"""How long each format takes to read, in CPU-seconds. It needs no stack."""
