"""Cases, quantities, subjects, the comparison engine, known defects, runs and snapshots."""
