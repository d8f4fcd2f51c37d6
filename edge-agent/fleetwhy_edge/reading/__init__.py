"""From what a model takes and gives, or a program reports, to rows that can be summarised."""
