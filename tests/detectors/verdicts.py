def of(findings, detector):
    return [finding for finding in findings if finding.detector == detector]


def alarms(findings):
    return [
        (finding.detector, finding.subject.name, finding.cause)
        for finding in findings
        if finding.is_at_least("warning")
    ]


def by_name(findings, detector):
    """Each subject's one finding."""
    own = of(findings, detector)
    assert len({finding.subject.name for finding in own}) == len(own)
    return {finding.subject.name: finding for finding in own}
