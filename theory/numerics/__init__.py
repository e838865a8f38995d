"""Float64 and mpmath behind one interface; roots, scans, quadrature and linear solves."""
