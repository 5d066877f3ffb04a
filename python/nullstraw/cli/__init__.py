"""The `nullstraw` command. `main` declares it, and loads the rest only once there is work to do."""
