"""What profilers need: names for compiled code, and samples of where it runs. For Linux."""
