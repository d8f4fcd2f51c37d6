"""The fleet over weeks and months: heat map, comparisons, patterns and costs, all from hourly roll-ups."""
