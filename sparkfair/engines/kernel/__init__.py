"""The counting kernel. It runs here and, sent by value, on executors that have only pyarrow and numpy."""
