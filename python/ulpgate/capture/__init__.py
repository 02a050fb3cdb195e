"""A model's distinct ops as cases: `python -m ulpgate.capture`, and `ulpgate.cases_from`."""
