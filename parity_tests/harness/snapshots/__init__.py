"""Recording a subject's values, and comparing two recordings."""
