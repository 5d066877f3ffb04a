"""Tables, AnnData and saved results: the ways between nullstraw and files."""
