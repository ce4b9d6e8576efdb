"""Plain Python that explains one storm or one pile-up, once a detector has found it."""
