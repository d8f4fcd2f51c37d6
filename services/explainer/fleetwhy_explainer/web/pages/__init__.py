"""The routes of the pages. `fleetwhy_explainer.pages` has their templates and plots."""
