"""Getting answers out: detectors, the scheduler replay, timelines, the report and alerts."""
