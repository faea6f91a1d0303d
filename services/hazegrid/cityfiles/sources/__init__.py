"""A city's records from files: which table each holds, in what layout, and on what terms."""
