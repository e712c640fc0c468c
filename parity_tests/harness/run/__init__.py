"""`lmparity run`: planning the cases, evaluating them, and shrinking failures."""
