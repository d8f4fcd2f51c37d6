"""The explainer as a service: it stores plans, and reads what people and programs ask for."""
