"""One cluster over a stretch of time, in the forms that detectors and explanations ask for."""
